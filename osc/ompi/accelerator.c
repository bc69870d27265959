/* The host's interface to GPUs and their like. */
#include "ompi_config.h"

#include "opal/constants.h"
#include "osc/ompi/bridge.h"
#include "osc/ompi/versions.h"

static bool has_accelerator;

void farside_find_accelerator(void) { has_accelerator = strcmp(accelerator_name(), "null") != 0; }

bool farside_has_accelerator(void) { return has_accelerator; }

bool farside_is_on_device(const void* address) { return accelerator_check_address(address) > 0; }

bool farside_copy_with_accelerator(void* to, const void* from, size_t bytes) {
  return accelerator_copy(to, from, bytes) == OPAL_SUCCESS;
}
