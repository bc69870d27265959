# Tests of btl/verbs without MPI. They skip where there is no RDMA device; scripts/rdma-guest provides one.
if(NOT FARSIDE_HAS_VERBS)
  return()
endif()

add_executable(verbs_tests main.cpp fixture.cpp peer_process.cpp connection_test.cpp memory_test.cpp transfer_test.cpp)
target_link_libraries(verbs_tests PRIVATE farside_verbs farside_core farside_kernels GTest::gtest)
