# Tests of the shared heap as programs meet it: limits, forks, tools and containers.

# Tools, preloaded libraries and address limits do not mix with a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

foreach(program faulty_program memory_scenarios reused_memory)
  add_executable(${program} ${program}.c ../system/ring.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  target_link_libraries(${program} PRIVATE MPI::MPI_C Threads::Threads)
  add_dependencies(job_programs ${program})
endforeach()

add_executable(faulty_program_with_asan faulty_program.c ../system/ring.c)
target_compile_options(faulty_program_with_asan PRIVATE -fsanitize=address)
target_link_options(faulty_program_with_asan PRIVATE -fsanitize=address)
target_link_libraries(faulty_program_with_asan PRIVATE MPI::MPI_C)
add_library(undumpable MODULE undumpable.c)
set_target_properties(undumpable PROPERTIES PREFIX "")
add_dependencies(job_programs faulty_program_with_asan undumpable)

foreach(subject memory tools)
  farside_job_test(memory.${subject} -m unittest --verbose test_${subject})
  set_property(TEST memory.${subject} APPEND PROPERTY ENVIRONMENT PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR} FARSIDE_HAS_UCX=0)
endforeach()
set_tests_properties(memory.memory PROPERTIES LABELS second_host)
set_tests_properties(memory.tools PROPERTIES LABELS slow)
