# Tests of the shared heap as programs meet it: limits, forks, tools and containers.

# Tools, preloaded libraries and address limits do not mix with a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

foreach(program reused_memory)
  add_executable(${program} ${program}.c ../system/ring.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  target_link_libraries(${program} PRIVATE MPI::MPI_C Threads::Threads)
  add_dependencies(job_programs ${program})
endforeach()
