# The places where Farside can be installed, and its Debian package.

include(GNUInstallDirs)

cmake_path(GET MPIEXEC_EXECUTABLE PARENT_PATH ompi_programs)
find_program(FARSIDE_OMPI_INFO ompi_info HINTS ${ompi_programs} REQUIRED)
foreach(directory pkglibdir sysconfdir)
  execute_process(COMMAND ${FARSIDE_OMPI_INFO} --path ${directory} --parsable OUTPUT_VARIABLE line
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(TOUPPER FARSIDE_OMPI_${directory} variable)
  string(REPLACE path:${directory}: "" ${variable} "${line}")
endforeach()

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

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME farside)
set(CPACK_PACKAGE_CONTACT "The Farside developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fast one-sided (RMA) component for Open MPI")
set(CPACK_PACKAGE_DESCRIPTION "Serves the MPI windows of unmodified programs, on one host and between hosts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL openmpi launcher)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RELEASE 1+openmpi${FARSIDE_HOST_VERSION})
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# A component fits only the release series whose internal headers it was built with.
string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" series ${FARSIDE_HOST_VERSION})
math(EXPR next_minor "${CMAKE_MATCH_2} + 1")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin (>= ${series}), openmpi-bin (<< ${CMAKE_MATCH_1}.${next_minor}~)")
# Loaded at run time, if they are there.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libucx0, libfabric1, libibverbs1, librdmacm1 | librdmacm1t64, ibverbs-providers")
include(CPack)
