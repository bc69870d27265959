farside_sources(sources .)
add_executable(mpi_tests ${sources})
target_compile_features(mpi_tests PRIVATE cxx_std_20)
target_compile_definitions(mpi_tests PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# The suite waits for MPI, not for its own code, so more optimisation would only slow the build.
target_compile_options(mpi_tests PRIVATE -O1 -g1)
target_link_libraries(mpi_tests PRIVATE MPI::MPI_C GTest::gtest Threads::Threads)
