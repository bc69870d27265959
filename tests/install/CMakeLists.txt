# These use the build as a user would, and ompi_info cannot load a component that needs a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

# These grow with Open MPI's release and components, behind all that Farside reads.
foreach(class op proc)
  add_library(larger_${class} MODULE ../system/fake_layout.c)
  target_compile_definitions(larger_${class} PRIVATE ompi_win_t_class=ompi_${class}_t_class)
  target_link_libraries(larger_${class} PRIVATE MPI::MPI_C)
  set_target_properties(larger_${class} PROPERTIES PREFIX "")
  add_dependencies(job_programs larger_${class})
endforeach()

foreach(subject internal_headers slurm)
  farside_job_test(install.${subject} -m unittest discover --verbose -s ${CMAKE_CURRENT_SOURCE_DIR} -p test_${subject}.py)
  set_property(TEST install.${subject} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
set_tests_properties(install.slurm PROPERTIES LABELS slow)
