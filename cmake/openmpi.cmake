# Open MPI's internal headers, and its release series.

find_path(FARSIDE_OMPI_INTERNALS ompi_config.h HINTS ${MPI_C_INCLUDE_DIRS} PATH_SUFFIXES openmpi REQUIRED
          DOC "Open MPI's development headers (configure it --with-devel-headers)")
find_file(FARSIDE_MPI_HEADER mpi.h HINTS ${MPI_C_INCLUDE_DIRS} REQUIRED)
file(STRINGS ${FARSIDE_MPI_HEADER} version_lines REGEX "^#define OMPI_M(AJ|IN)OR_VERSION ")
string(REGEX REPLACE "[^0-9]*([0-9]+)[^0-9]*([0-9]+).*" "\\1.\\2" FARSIDE_HOST_VERSION "${version_lines}")
message(STATUS "Building for Open MPI ${FARSIDE_HOST_VERSION}")
if(FARSIDE_HOST_VERSION GREATER_EQUAL 5)
  find_path(FARSIDE_PMIX_HEADERS pmix.h HINTS ${MPI_C_INCLUDE_DIRS}
            PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include REQUIRED
            DOC "The headers of the PMIx that Open MPI is built with")
endif()
