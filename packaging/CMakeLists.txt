# The modulefile, the Debian package (`cpack`) and the tarball (`cpack -G TGZ`).

set(module_version ${PROJECT_VERSION}-openmpi${FARSIDE_HOST_VERSION})
set(module_directory ${CMAKE_INSTALL_DATAROOTDIR}/modulefiles/farside)
farside_path_from(${module_directory} module_programs ${CMAKE_INSTALL_BINDIR})
configure_file(modulefile.in ${module_version} @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${module_version} DESTINATION ${module_directory} COMPONENT prefix)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME farside)
set(CPACK_PACKAGE_CONTACT "The Farside developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fast one-sided (RMA) component for Open MPI")
set(CPACK_PACKAGE_DESCRIPTION "Serves the MPI windows of unmodified programs, on one host and between hosts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL openmpi launcher)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/tarball.cmake)
set(CPACK_PACKAGE_FILE_NAME farside-${module_version}-linux-${CMAKE_SYSTEM_PROCESSOR})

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
# For the source lines of --strict and --profile.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS binutils)
include(CPack)
