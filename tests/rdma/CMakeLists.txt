# Tests of btl/verbs without MPI. They skip where there is no RDMA device; scripts/rdma-guest provides one.
if(NOT FARSIDE_HAS_VERBS)
  return()
endif()

add_library(btl_fixture OBJECT fixture.cpp)
target_include_directories(btl_fixture PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(btl_fixture PUBLIC GTest::gtest)

add_executable(verbs_tests main.cpp peer_process.cpp connection_test.cpp memory_test.cpp transfer_test.cpp)
target_link_libraries(verbs_tests PRIVATE btl_fixture ${FARSIDE_RDMA_BTLS} farside_core farside_kernels)
