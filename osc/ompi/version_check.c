/* Open MPI loads a component of any version, and the layout of its objects differs between release series. */
#include "osc/ompi/component.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool farside_fits_host(const char* component) {
  char built_for[32];
  snprintf(built_for, sizeof built_for, "Open MPI v%d.%d.", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
  char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = 0;
  PMPI_Get_library_version(running, &length);
  if (strncmp(running, built_for, strlen(built_for)) == 0) return true;

  /* Once for each machine. Nothing else in the host may be read. */
  const char* rank_on_node = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  if (!rank_on_node || strcmp(rank_on_node, "0") == 0) {
    fprintf(stderr,
            "[farside] %s is not used: it was built for %sx, and this is %.*s. Rebuild Farside with this one.\n",
            component, built_for, (int)strcspn(running, ","), running);
  }
  return false;
}
