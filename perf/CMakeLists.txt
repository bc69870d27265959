add_executable(farside-bench atomics.cpp checked_memory.cpp connection.cpp contention.cpp epochs.cpp floors.cpp growth.cpp
                             kernel_halo.cpp kernel_hash_table.cpp kernel_transpose.cpp kernel_work_stealing.cpp
                             main.cpp options.cpp progress.cpp rows.cpp shape.cpp sweep.cpp timing.cpp
                             transfer_rows.cpp window.cpp)
target_compile_features(farside-bench PRIVATE cxx_std_20)
# As for the peers' builds, which perf/compare makes.
target_compile_options(farside-bench PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(farside-bench PRIVATE MPI::MPI_C Threads::Threads)
