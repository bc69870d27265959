add_executable(refuse_cross_memory refuse_cross_memory.c)

# ompi_info cannot load a component that needs a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

foreach(program addresses scenarios rdma_scenarios trouble)
  add_executable(${program} ${program}.c ring.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  target_link_libraries(${program} PRIVATE MPI::MPI_C)
endforeach()

foreach(subject addresses component confinement diagnostics faults progress_thread transports)
  farside_job_test(system.${subject} -m unittest --verbose test_${subject})
  set_property(TEST system.${subject} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
