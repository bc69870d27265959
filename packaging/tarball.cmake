# CPack reads this for each generator. An archive holds a prefix, where the Debian package fills Open MPI's directory.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  set(CPACK_COMPONENTS_ALL prefix launcher)
  set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/remove_run_paths.cmake)
endif()
