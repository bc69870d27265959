set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)

add_executable(write_seeds write_seeds.cpp)
target_include_directories(write_seeds PRIVATE ${PROJECT_SOURCE_DIR})

add_executable(fuzz_executor fuzz_executor.cpp)
target_link_libraries(fuzz_executor PRIVATE farside_core farside_kernels)
target_link_options(fuzz_executor PRIVATE -fsanitize=fuzzer)
add_dependencies(fuzz_executor write_seeds)

# The fuzzer adds to its corpus, so each run starts from a fresh one.
add_test(NAME fuzz.clear_corpus COMMAND ${CMAKE_COMMAND} -E rm -rf ${seeds})
add_test(NAME fuzz.write_seeds COMMAND write_seeds ${seeds})
add_test(NAME fuzz.executor COMMAND fuzz_executor -seed=1 -max_total_time=20 -max_len=1024 -timeout=60
                                    -verbosity=0 -print_final_stats=1 ${seeds})
set_tests_properties(fuzz.clear_corpus fuzz.write_seeds PROPERTIES FIXTURES_SETUP corpus TIMEOUT 30)
set_tests_properties(fuzz.write_seeds PROPERTIES DEPENDS fuzz.clear_corpus)
set_tests_properties(fuzz.executor PROPERTIES FIXTURES_REQUIRED corpus LABELS fuzz TIMEOUT 180)
