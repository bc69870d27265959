#include "ompi_config.h"

#include <string.h>

#include "ompi/mca/mtl/base/base.h"
#include "ompi/mca/pml/base/base.h"
#include "ompi/proc/proc.h"
#include "opal/mca/base/mca_base_var.h"
#include "opal/mca/btl/base/base.h"
#include "opal/util/proc.h"
#include "osc/ompi/site.h"

int farside_job_size(void) { return ompi_proc_world_size(); }

int farside_ranks_on_node(void) { return (int)opal_process_info.num_local_peers + 1; }

/* No call tells which components are selected. Each begins with mca_base_component_t, whose version the loader checks.
 */
const char* farside_pml_name(void) { return mca_pml_base_selected_component.pmlm_version.mca_component_name; }

const char* farside_pml_transport(int index) {
  if (strcmp(farside_pml_name(), "cm") == 0)
    return index == 0 ? ompi_mtl_base_selected_component->mtl_version.mca_component_name : NULL;
  if (strcmp(farside_pml_name(), "ob1") != 0) return NULL;
  mca_btl_base_selected_module_t* each = NULL;
  OPAL_LIST_FOREACH(each, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t) {
    if ((each->btl_module->btl_flags & MCA_BTL_FLAGS_SEND) != 0 && index-- == 0)
      return each->btl_component->btl_version.mca_component_name;
  }
  return NULL;
}

/* Null if there is no such variable, or if it has its default and `even_default` is false. */
static const void* storage_of(int index, bool even_default) {
  const void* storage = NULL;
  mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
  if (index < 0 || mca_base_var_get_value(index, (void*)&storage, &source, NULL) != OPAL_SUCCESS) return NULL;
  return even_default || source != MCA_BASE_VAR_SOURCE_DEFAULT ? storage : NULL;
}

static const char* string_at(int index) {
  const char* const* storage = (const char* const*)storage_of(index, true);
  return storage && *storage ? *storage : "";
}

static int number_set_at(int index) {
  const int* storage = storage_of(index, false);
  return storage ? *storage : 0;
}

const char* farside_ofi_providers(void) { return string_at(mca_base_var_find(NULL, "mtl", "ofi", "provider_include")); }

/* Where that btl is not loaded, registering its variable is the one way to have all of Open MPI's sources read. */
static int tcp_variable(const char* name, mca_base_var_type_t type, void* storage) {
  const int index = mca_base_var_find("opal", "btl", "tcp", name);
  if (index >= 0) return index;
  return mca_base_var_register("opal", "btl", "tcp", name, NULL, type, NULL, 0, 0, OPAL_INFO_LVL_2,
                               MCA_BASE_VAR_SCOPE_READONLY, storage);
}

static int tcp_string(const char* name, char** storage, char* initial) {
  if (mca_base_var_find("opal", "btl", "tcp", name) < 0) *storage = initial; /* Registering copies it. */
  return tcp_variable(name, MCA_BASE_VAR_TYPE_STRING, (void*)storage);
}

struct farside_tcp_parameters farside_read_tcp_parameters(void) {
  static char* include;
  static char* exclude;
  static int port_min;
  static int port_range;
  return (struct farside_tcp_parameters){
      .if_include = string_at(tcp_string("if_include", &include, "")),
      .if_exclude = string_at(tcp_string("if_exclude", &exclude, "127.0.0.1/8,sppp")),
      .port_min = number_set_at(tcp_variable("port_min_v4", MCA_BASE_VAR_TYPE_INT, &port_min)),
      .port_range = number_set_at(tcp_variable("port_range_v4", MCA_BASE_VAR_TYPE_INT, &port_range))};
}
