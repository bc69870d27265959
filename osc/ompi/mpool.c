/* mca_mpool_farside.so: makes MPI_Alloc_mem hand out memory that neighbours can map. The allocator is the osc
 * component's, so this declines until that has started, and for good if it is not in use. */
#include "osc/ompi/component.h"

#include <dlfcn.h>

#include "ompi/info/info.h"
#include "osc/ompi/versions.h"

/* Above the default of 50. */
enum { priority = 60, least_alignment = 16, first_user_info = 2 };

OMPI_DECLSPEC extern mca_mpool_base_component_t mca_mpool_farside_component;

static const struct farside_component* osc;

/* Open MPI 4.1 does not pass the call's info on. It is one of those that exist, though, and the strictest alignment
 * among them satisfies it. */
static size_t strictest_alignment_hint(void) {
  opal_pointer_array_t* infos = &ompi_info_f_to_c_table;
  size_t strictest = least_alignment;
  OPAL_THREAD_LOCK(&infos->lock);
  int left = infos->size - infos->number_free - first_user_info;
  for (int i = first_user_info; left > 0 && i < infos->size; ++i) {
    ompi_info_t* info = infos->addr[i];
    if (!info) continue;
    --left;
    char value[32];
    const bool found = read_info(&info->super, "mpi_minimum_memory_alignment", value, sizeof value);
    const size_t alignment = found ? strtoull(value, NULL, 10) : 0;
    if (alignment > strictest && (alignment & (alignment - 1)) == 0) strictest = alignment;
  }
  OPAL_THREAD_UNLOCK(&infos->lock);
  return strictest;
}

static void* allocate(mca_mpool_base_module_t* pool, size_t bytes, size_t alignment, uint32_t flags) {
  (void)pool, (void)flags;
  const size_t hinted = ompi_aligns_alloc_mem ? least_alignment : strictest_alignment_hint();
  return osc->allocate(bytes, hinted > alignment ? hinted : alignment);
}

static void release(mca_mpool_base_module_t* pool, void* memory) {
  (void)pool;
  osc->free(memory);
}

static mca_mpool_base_module_t pool = {
    .mpool_component = &mca_mpool_farside_component, .mpool_alloc = allocate, .mpool_free = release};

static int query(const char* hints, int* priority_out, mca_mpool_base_module_t** module) {
  if (!osc) osc = dlsym(RTLD_DEFAULT, FARSIDE_COMPONENT_SYMBOL);
  if (!osc || !osc->allocate || (hints && *hints)) return OPAL_ERR_NOT_AVAILABLE;
  *priority_out = priority;
  *module = &pool;
  return OPAL_SUCCESS;
}

static int check_ompi(void) { return farside_fits_ompi("mca_mpool_farside") ? OPAL_SUCCESS : OPAL_ERR_NOT_AVAILABLE; }

mca_mpool_base_component_t mca_mpool_farside_component = {
    .mpool_version = {FARSIDE_MPOOL_VERSION, .mca_component_name = "farside",
                      MCA_BASE_MAKE_VERSION(component, FARSIDE_MAJOR, FARSIDE_MINOR, FARSIDE_PATCH),
                      .mca_register_component_params = check_ompi},
    .mpool_query = query,
};
