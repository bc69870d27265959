# farside-run, for the build tree and for installing, and the helpers of its --check.

add_executable(farside-probe probe.c)
target_compile_definitions(farside-probe PRIVATE _GNU_SOURCE)
target_link_libraries(farside-probe PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
configure_file(farside-check . COPYONLY)
add_custom_target(launcher DEPENDS farside-probe components)

# Writes a farside-run that finds what it needs by these paths, absolute or from its own directory.
function(farside_write_launcher file components helpers libraries)
  set(system_parameters ${FARSIDE_OMPI_SYSCONFDIR}/openmpi-mca-params.conf)
  set(version "Farside ${PROJECT_VERSION} for Open MPI ${FARSIDE_HOST_VERSION}")
  foreach(quoted components helpers libraries system_parameters)
    string(REPLACE "'" "'\\''" ${quoted} "${${quoted}}")
  endforeach()
  configure_file(farside-run.in ${file} @ONLY)
endfunction()

set(helper_directory ${CMAKE_INSTALL_LIBEXECDIR}/farside)
farside_path_from(${CMAKE_INSTALL_BINDIR} installed_components ${FARSIDE_COMPONENT_DIR})
farside_path_from(${CMAKE_INSTALL_BINDIR} installed_helpers ${helper_directory})
farside_path_from(${CMAKE_INSTALL_BINDIR} installed_libraries ${CMAKE_INSTALL_LIBDIR})
farside_write_launcher(${PROJECT_BINARY_DIR}/farside-run components launcher .)
farside_write_launcher(installed/farside-run ${installed_components} ${installed_helpers} ${installed_libraries})

install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/installed/farside-run TYPE BIN COMPONENT launcher)
install(PROGRAMS farside-check DESTINATION ${helper_directory} COMPONENT launcher)
install(TARGETS farside-probe DESTINATION ${helper_directory} COMPONENT launcher)
install(FILES farside-run.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT launcher)
