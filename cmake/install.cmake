# The places where Farside can be installed.

include(GNUInstallDirs)

farside_ompi_info(FARSIDE_OMPI_PKGLIBDIR path:pkglibdir --path pkglibdir)
farside_ompi_info(FARSIDE_OMPI_SYSCONFDIR path:sysconfdir --path sysconfdir)

# The way from one directory to another. Only one between two directories under the prefix can move with it.
function(farside_path_from start result directory)
  if(IS_ABSOLUTE "${directory}" OR IS_ABSOLUTE "${start}")
    cmake_path(ABSOLUTE_PATH directory BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE path)
  else()
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${start} OUTPUT_VARIABLE path)
  endif()
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# For an Open MPI outside the loader's own directories.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(components mca_osc_farside mca_mpool_farside)
set_target_properties(${components} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS ${components} DESTINATION ${FARSIDE_COMPONENT_DIR} COMPONENT prefix)
install(TARGETS ${components} DESTINATION ${FARSIDE_OMPI_PKGLIBDIR} COMPONENT openmpi EXCLUDE_FROM_ALL)
# The home directory of whoever installs, who need not be the one who configured.
install(CODE [[set(CMAKE_INSTALL_PREFIX "$ENV{HOME}")]] COMPONENT user EXCLUDE_FROM_ALL)
install(TARGETS ${components} DESTINATION .openmpi/components COMPONENT user EXCLUDE_FROM_ALL)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/farside RENAME copyright COMPONENT launcher)
add_subdirectory(launcher)
add_subdirectory(packaging)
