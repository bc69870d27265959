set(sources atomics.cpp checked_memory.cpp connection.cpp contention.cpp epochs.cpp floors.cpp flush_check.cpp growth.cpp
            kernel_halo.cpp kernel_hash_table.cpp kernel_transpose.cpp kernel_work_stealing.cpp main.cpp options.cpp
            progress.cpp rows.cpp shape.cpp sweep.cpp timing.cpp transfer_rows.cpp window.cpp)

# One unit at -O2, as perf/compare builds it for the peers. That also takes a third of the time.
add_executable(farside-bench ${sources})
set_target_properties(farside-bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(farside-bench PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(farside-bench PRIVATE MPI::MPI_C Threads::Threads)

# Never built: it gives clang-tidy a compile command for each file.
add_library(farside-bench-lint OBJECT EXCLUDE_FROM_ALL ${sources} instructions.c)
target_link_libraries(farside-bench-lint PRIVATE MPI::MPI_C)

add_executable(farside-scale EXCLUDE_FROM_ALL scale/main.cpp scale/simulated_host.cpp)
target_link_libraries(farside-scale PRIVATE farside_windows farside_core farside_kernels ${FARSIDE_RDMA_BTLS} Threads::Threads)
set_target_properties(farside-scale PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
