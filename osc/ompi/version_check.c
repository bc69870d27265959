/* Open MPI loads a component of any version, and the layout of its objects differs between release series, some
 * releases, and builds with and without debugging. */
#include "osc/ompi/component.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ompi/datatype/ompi_datatype.h"
#include "ompi/group/group.h"
#include "ompi/info/info.h"
#include "ompi/proc/proc.h"
#include "ompi/request/request.h"
#include "ompi/win/win.h"

#define LAYOUT(type) \
  { #type, OBJ_CLASS(type), sizeof(type) }

/* All whose fields Farside reads. A class tells the size that the running library has for it.
 * Of a process it reads only the base class; the rest depends on which components Open MPI was built with. An op's
 * tables grew in 4.1.2, but Farside reads nothing after the start of the first, and takes its index from Open MPI. */
static const struct layout {
  const char* name;
  const opal_class_t* running;
  size_t size;
} layouts[] = {
    LAYOUT(opal_object_t),  LAYOUT(opal_list_t),     LAYOUT(opal_pointer_array_t), LAYOUT(opal_infosubscriber_t),
    LAYOUT(ompi_info_t),    LAYOUT(ompi_datatype_t), LAYOUT(ompi_group_t),         LAYOUT(opal_proc_t),
    LAYOUT(ompi_request_t), LAYOUT(ompi_win_t)};

/* Once for each host. Nothing else in Open MPI may be read. */
static bool speaks(void) {
  const char* rank_on_node = getenv("OMPI_COMM_WORLD_LOCAL_RANK");
  if (!rank_on_node) rank_on_node = getenv("SLURM_LOCALID");
  return !rank_on_node || strcmp(rank_on_node, "0") == 0;
}

bool farside_fits_ompi(const char* component) {
  char series[32];
  snprintf(series, sizeof series, "Open MPI v%d.%d.", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION);
  char running[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length = 0;
  PMPI_Get_library_version(running, &length);
  running[strcspn(running, ",")] = 0;
  if (strncmp(running, series, strlen(series)) != 0) {
    if (speaks()) {
      fprintf(stderr,
              "[farside] %s is not used: it was built for %sx, and this is %s. Rebuild Farside with this one.\n",
              component, series, running);
    }
    return false;
  }

  for (const struct layout* layout = layouts; layout < layouts + sizeof layouts / sizeof *layouts; ++layout) {
    if (layout->running->cls_sizeof == layout->size) continue;
    if (speaks()) {
      fprintf(
          stderr,
          "[farside] %s is not used: it was built for %s%d, whose %s has %zu bytes, and this %s has %zu, as when only "
          "one is a debug build. Rebuild Farside with this one.\n",
          component, series, OMPI_RELEASE_VERSION, layout->name, layout->size, running, layout->running->cls_sizeof);
    }
    return false;
  }
  return true;
}
