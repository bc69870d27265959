#include "ompi_config.h"

#include <dlfcn.h>
#include <pthread.h>

#include "ompi/mca/hook/base/base.h"
#include "ompi/mca/osc/osc.h"
#include "ompi/win/win.h"
#include "opal/runtime/opal_progress.h"
#include "osc/ompi/tools.h"

#define WRAP(name)                                    \
  if (!inner->name) inner->name = module->osc_##name; \
  if (outer->name) module->osc_##name = outer->name;

void farside_wrap_calls(MPI_Win win, const struct farside_calls* outer, struct farside_calls* inner) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  ompi_osc_base_module_t* module = win->w_osc_module;
  pthread_mutex_lock(&mutex);
  FARSIDE_DATA_CALLS(WRAP)
  FARSIDE_SYNC_CALLS(WRAP)
  WRAP(test)
  WRAP(win_shared_query)
  WRAP(free)
  pthread_mutex_unlock(&mutex);
}

int farside_world_rank_of(MPI_Win win, int rank) {
  const uint64_t name = farside_group_member(win->w_group, rank);
  return name >> 32 == farside_process_name() >> 32 ? (int)(uint32_t)name : -1;
}

void farside_start_calling(int (*poll)(void)) { opal_progress_register(poll); }

void farside_stop_calling(int (*poll)(void)) { opal_progress_unregister(poll); }

void farside_call_at_finalize(void (*callback)(void)) {
  static ompi_hook_base_component_t hooks;
  hooks.hookm_mpi_finalize_top = callback;
  if (mca_base_framework_is_open(&ompi_hook_base_framework)) ompi_hook_base_register_callbacks(&hooks);
}

/* osc/monitoring wraps only the components that it was built with. Its header is not installed. */
static void (*_Atomic record)(int world_rank, size_t bytes, int is_received);

bool farside_find_monitoring(void) {
  const int* enabled = dlsym(RTLD_DEFAULT, "mca_common_monitoring_enabled");
  if (!enabled || !*enabled) return false;
  record = (void (*)(int, size_t, int))dlsym(RTLD_DEFAULT, "mca_common_monitoring_record_osc");
  return record != NULL;
}

void farside_monitor(MPI_Win win, int rank, size_t bytes, bool is_fetched) {
  const int world_rank = farside_world_rank_of(win, rank);
  if (world_rank >= 0) record(world_rank, bytes, is_fetched);
}
