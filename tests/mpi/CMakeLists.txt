add_executable(mpi_tests
  main.cpp
  fixture.cpp
  layout.cpp
  model.cpp
  active_target_test.cpp
  atomics_test.cpp
  bad_input_test.cpp
  datatype_test.cpp
  dynamic_test.cpp
  memory_test.cpp
  passive_target_test.cpp
  progress_test.cpp
  random_test.cpp
  reduction_test.cpp
  reported_faults_test.cpp
  thread_test.cpp
  transfer_test.cpp
  window_test.cpp)
target_compile_features(mpi_tests PRIVATE cxx_std_20)
target_compile_definitions(mpi_tests PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# The suite waits for MPI, not for its own code, so more optimisation would only slow the build.
target_compile_options(mpi_tests PRIVATE -O1 -g1)
target_link_libraries(mpi_tests PRIVATE MPI::MPI_C GTest::gtest Threads::Threads)
