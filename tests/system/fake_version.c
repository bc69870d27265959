/* Preloaded, it makes Open MPI pass for another release series, whose number begins like the real one. */
#include <mpi.h>
#include <stdio.h>

int PMPI_Get_library_version(char* version, int* length) {
  *length = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "Open MPI v%d.%d0.2, package: Open MPI",
                     OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
  return MPI_SUCCESS;
}
