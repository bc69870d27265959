add_executable(refuse_cross_memory refuse_cross_memory.c)

# ompi_info cannot load a component that needs a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

set(programs addresses races slips scenarios rdma_scenarios spawn trouble)
if(FARSIDE_HOST_VERSION GREATER_EQUAL 5)
  list(APPEND programs sessions)
endif()
foreach(program ${programs})
  add_executable(${program} ${program}.c ring.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
  target_link_libraries(${program} PRIVATE MPI::MPI_C Threads::Threads)
  add_dependencies(job_programs ${program})
endforeach()

foreach(library fake_cuda fake_layout fake_gpu fake_version)
  add_library(${library} MODULE ${library}.c)
  target_link_libraries(${library} PRIVATE MPI::MPI_C)
  set_target_properties(${library} PROPERTIES PREFIX "")
  add_dependencies(job_programs ${library})
endforeach()

target_link_options(fake_gpu PRIVATE LINKER:-soname,libcuda.so.1)

add_executable(failing_steps failing_steps.cpp sabotage.cpp ring.c)
target_link_libraries(failing_steps PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
target_compile_definitions(failing_steps PRIVATE OMPI_SKIP_MPICXX)
set_target_properties(failing_steps PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(job_programs failing_steps)

foreach(subject addresses component confinement diagnostics examples faults hosts install lock_model progress_thread races slips ring_model
        transports)
  farside_job_test(system.${subject} -m unittest --verbose test_${subject})
  set_property(TEST system.${subject} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
add_dependencies(job_programs launcher)
set_tests_properties(system.lock_model system.races PROPERTIES LABELS slow)
set_tests_properties(system.component system.hosts system.install system.transports PROPERTIES LABELS second_host)
