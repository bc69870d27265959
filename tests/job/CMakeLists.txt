add_library(job_cases OBJECT job.cpp epoch_test.cpp)
target_compile_options(job_cases PRIVATE -O1 -g1)
target_link_libraries(job_cases PUBLIC farside_windows GTest::gtest_main)

function(farside_job_executable name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE job_cases farside_core farside_kernels ${FARSIDE_RDMA_BTLS} Threads::Threads)
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT FARSIDE_SANITIZE)
    target_link_options(${name} PRIVATE -flto=auto -O1)
  endif()
endfunction()

farside_job_executable(job_tests)
add_test(NAME job COMMAND job_tests --gtest_brief=1)
set_tests_properties(job PROPERTIES LABELS sanitize TIMEOUT 200)

if(FARSIDE_SANITIZE)
  return()
endif()

# Proves that the tests can fail: lock_all locks each rank at its first use, and marks are compared in 32 bits.
farside_mutate(osc/epoch/admission.cpp "epochs_.open(peer, Hold::none)" [[
  const bool locks = kind == EpochKind::lock_all && !peer.state;
  if (locks) completion_.signal(guard, peer, Action::lock);
  epochs_.open(peer, locks ? Hold::shared : Hold::none)]])
farside_mutate(osc/sync/passive.cpp "(checks) locks_.enter_gate(guard)" "(checks) checks = false" "*peer, Hold::none)" "*peer, epochs_[peer->rank].held)")
farside_mutate(osc/epoch/completion.cpp "return outbox.has_reached(mark)"
               "return outbox.has_reached(mark) && !outbox.has_reached(mark + (1U << 31))")
farside_job_executable(job_mutant admission_mutant.cpp passive_mutant.cpp completion_mutant.cpp)
foreach(subject Locks Marks)
  string(TOLOWER job.${subject}_mutant_is_caught name)
  add_test(NAME ${name} COMMAND job_mutant --gtest_filter=${subject}.*)
  set_tests_properties(${name} PROPERTIES TIMEOUT 100 PASS_REGULAR_EXPRESSION "the job is stuck")
endforeach()
