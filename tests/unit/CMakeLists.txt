# Shared with the mutant below.
add_library(route_test OBJECT route_test.cpp)
target_include_directories(route_test PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(route_test PUBLIC -O1 -g1)
target_link_libraries(route_test PUBLIC GTest::gtest_main)

farside_sources(sources .)
list(REMOVE_ITEM sources ./route_test.cpp route_test.cpp)
add_executable(unit_tests ${sources})
target_link_libraries(unit_tests PRIVATE route_test farside_windows farside_core farside_kernels Threads::Threads)
target_link_options(unit_tests PRIVATE
                    $<$<BOOL:$<TARGET_PROPERTY:farside_core,INTERPROCEDURAL_OPTIMIZATION_RELEASE>>:-flto=auto>)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES LABELS sanitize TIMEOUT 300)

# Proves that the route test can fail, on the fault that osc/rdma had: a state base set only for accelerated btls.
farside_mutate(osc/setup/route.cpp ".state = target.state" ".state = relation.accelerated ? target.state : RemoteAddress(0)")
add_executable(route_mutant ${CMAKE_CURRENT_BINARY_DIR}/route_mutant.cpp)
target_link_libraries(route_mutant PRIVATE route_test)
add_test(NAME unit.route_mutant_is_caught COMMAND route_mutant)
set_tests_properties(unit.route_mutant_is_caught PROPERTIES LABELS sanitize TIMEOUT 60
                     PASS_REGULAR_EXPRESSION "the state address is not its owner's.*FAILED")
