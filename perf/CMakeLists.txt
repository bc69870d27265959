add_executable(farside-bench atomics.cpp connection.cpp floors.cpp main.cpp options.cpp progress.cpp rows.cpp shape.cpp
                             timing.cpp transfer.cpp window.cpp)
target_compile_features(farside-bench PRIVATE cxx_std_20)
target_link_libraries(farside-bench PRIVATE MPI::MPI_C)
