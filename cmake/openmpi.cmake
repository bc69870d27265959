# Open MPI's release series and its internal headers. FARSIDE_OMPI_INTERNALS names where those are, and leaves this file
# as the list of their include directories.

include(${CMAKE_CURRENT_LIST_DIR}/openmpi_internals.cmake)

find_file(FARSIDE_MPI_HEADER mpi.h HINTS ${MPI_C_INCLUDE_DIRS} REQUIRED)
farside_series_in(FARSIDE_HOST_VERSION ${FARSIDE_MPI_HEADER})
if(NOT FARSIDE_HOST_VERSION MATCHES "^(4\\.1|5\\.0)$")
  message(FATAL_ERROR "${FARSIDE_MPI_HEADER} is not from Open MPI 4.1 or 5.0. "
                      "Configure a new build directory with -DMPI_HOME=DIR, the prefix of one that is.")
endif()
message(STATUS "Building for Open MPI ${FARSIDE_HOST_VERSION}")

cmake_path(GET MPIEXEC_EXECUTABLE PARENT_PATH ompi_programs)
find_program(FARSIDE_OMPI_INFO ompi_info HINTS ${ompi_programs} REQUIRED)

find_path(FARSIDE_OMPI_INTERNALS ompi_config.h HINTS ${MPI_C_INCLUDE_DIRS} PATH_SUFFIXES openmpi NO_DEFAULT_PATH
          DOC "Open MPI's source tree, or the headers of an installation that has the internal ones")
if(NOT FARSIDE_OMPI_INTERNALS)
  message(FATAL_ERROR
          "The Open MPI of ${FARSIDE_MPI_HEADER} was installed without its internal headers, which Farside needs. "
          "Unpack the source of that release, or of another ${FARSIDE_HOST_VERSION}.x, from "
          "https://www.open-mpi.org/software/ompi/v${FARSIDE_HOST_VERSION}/ and run CMake again with\n"
          "  -DFARSIDE_OMPI_INTERNALS=DIR\n"
          "Open MPI is not rebuilt. DIR may also be another installation of ${FARSIDE_HOST_VERSION}.x that was "
          "configured --with-devel-headers. See docs/install.md.")
endif()
farside_internal_headers(FARSIDE_OMPI_INTERNALS ${FARSIDE_OMPI_INTERNALS})
