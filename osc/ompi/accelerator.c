/* Open MPI's interface to GPUs and their like. */
#include "ompi_config.h"

#include <dlfcn.h>
#include <unistd.h>

#include "ompi/mca/osc/base/base.h"
#include "opal/constants.h"
#include "osc/ompi/bridge.h"
#include "osc/ompi/versions.h"

static bool has_accelerator;

void farside_find_accelerator(void) { has_accelerator = strcmp(accelerator_name(), "null") != 0; }

bool farside_has_accelerator(void) { return has_accelerator; }

/* A selection that does not exclude lists this component, or it would not be loaded. */
bool farside_is_named(void) {
  const char* selection = ompi_osc_base_framework.framework_selection;
  return selection && *selection && *selection != '^';
}

static bool has_osc_ucx(void) {
  mca_base_component_list_item_t* item = NULL;
  OPAL_LIST_FOREACH(item, &ompi_osc_base_framework.framework_components, mca_base_component_list_item_t) {
    if (strcmp(item->cli_component->mca_component_name, "ucx") == 0) return true;
  }
  return false;
}

/* UCX loads the library wherever it is installed, so that alone says nothing. */
static bool is_in_use(const char* library, const char* device) {
  void* handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle && access(device, F_OK) == 0;
}

bool farside_only_ucx_knows_devices(void) {
  return !has_accelerator && !farside_is_named() && has_osc_ucx() &&
         (is_in_use("libhsa-runtime64.so.1", "/dev/kfd") || is_in_use("libcuda.so.1", "/dev/nvidiactl"));
}

bool farside_is_on_device(const void* address) { return accelerator_check_address(address) > 0; }

bool farside_copy_with_accelerator(void* to, const void* from, size_t bytes) {
  return accelerator_copy(to, from, bytes) == OPAL_SUCCESS;
}
