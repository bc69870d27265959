# These use the build as a user would, and ompi_info cannot load a component that needs a sanitizer's runtime.
if(FARSIDE_SANITIZE)
  return()
endif()

foreach(subject internal_headers slurm)
  farside_job_test(install.${subject} -m unittest discover --verbose -s ${CMAKE_CURRENT_SOURCE_DIR} -p test_${subject}.py)
  set_property(TEST install.${subject} APPEND PROPERTY ENVIRONMENT FARSIDE_HAS_UCX=$<BOOL:${FARSIDE_UCX_HEADERS}>)
endforeach()
set_tests_properties(install.slurm PROPERTIES LABELS slow)
