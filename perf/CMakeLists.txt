file(GLOB sources CONFIGURE_DEPENDS *.cpp)

# One unit at -O2, as perf/compare builds it for the peers. That also takes a third of the time.
add_executable(farside-bench ${sources})
set_target_properties(farside-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(farside-bench PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(farside-bench PRIVATE MPI::MPI_C Threads::Threads)

# Never built: it gives clang-tidy a compile command for each file.
add_library(farside-bench-lint OBJECT EXCLUDE_FROM_ALL ${sources} instructions.c shmem/library.cpp shmem/rows.cpp)
target_link_libraries(farside-bench-lint PRIVATE MPI::MPI_C)

add_executable(farside-scale EXCLUDE_FROM_ALL scale/main.cpp scale/simulated_host.cpp)
target_link_libraries(farside-scale PRIVATE farside_windows farside_core farside_kernels ${FARSIDE_RDMA_BTLS} Threads::Threads)
set_target_properties(farside-scale PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
