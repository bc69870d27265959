# These use the build as a user would, and ompi_info cannot load a component that needs a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

# Each component that keeps endpoints adds a field to Open MPI's processes.
add_library(larger_procs MODULE ../system/fake_layout.c)
target_compile_definitions(larger_procs PRIVATE ompi_win_t_class=ompi_proc_t_class)
target_link_libraries(larger_procs PRIVATE MPI::MPI_C)
set_target_properties(larger_procs PROPERTIES PREFIX "")
add_dependencies(job_programs larger_procs)

foreach(subject internal_headers slurm)
  farside_job_test(install.${subject} -m unittest discover --verbose -s ${CMAKE_CURRENT_SOURCE_DIR} -p test_${subject}.py)
  set_property(TEST install.${subject} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
set_tests_properties(install.slurm PROPERTIES LABELS slow)
