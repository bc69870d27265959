add_executable(tools_tests strict_test.cpp profile_test.cpp)
target_compile_options(tools_tests PRIVATE -O1 -g1)
target_link_libraries(tools_tests PRIVATE farside_windows farside_core farside_kernels GTest::gtest_main Threads::Threads
                      ${CMAKE_DL_LIBS})
target_link_options(tools_tests PRIVATE
                    $<$<BOOL:$<TARGET_PROPERTY:farside_core,INTERPROCEDURAL_OPTIMIZATION_RELEASE>>:-flto=auto>)
add_test(NAME tools.unit COMMAND tools_tests --gtest_brief=1)
set_tests_properties(tools.unit PROPERTIES LABELS sanitize TIMEOUT 100)

foreach(program strict_scenarios profile_scenarios)
  add_executable(${program} ${program}.c)
  target_compile_options(${program} PRIVATE -O0 -g)
  target_link_libraries(${program} PRIVATE MPI::MPI_C)
  add_dependencies(job_programs ${program})
endforeach()
add_dependencies(job_programs examples)

function(farside_tools_test name subject)
  farside_job_test(tools.${name} -m unittest --verbose ${subject})
  set_property(TEST tools.${name} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=0 PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}
               FARSIDE_SANITIZE=${FARSIDE_SANITIZE} FARSIDE_CC=${MPI_C_COMPILER})
  set_tests_properties(tools.${name} PROPERTIES LABELS "${ARGN}")
endfunction()

farside_tools_test(strict test_strict.Reports sanitize second_host)
farside_tools_test(profile test_profile sanitize second_host)
farside_tools_test(strict_at_length test_strict.AtLength slow)
