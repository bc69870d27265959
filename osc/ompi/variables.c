/* A window's counters as MPI_T performance variables, with one element for each route. */
#include "osc/ompi/component.h"

#include "ompi/constants.h"
#include "ompi/win/win.h"
#include "opal/mca/base/mca_base_pvar.h"
#include "osc/ompi/tools.h"

enum { routes = 4 };

static const struct variable {
  const char* name;
  const char* help;
} variables[] = {
    {"operations", "Puts, gets and atomics, by route: mapped, cross-memory, accelerated, non-accelerated"},
    {"bytes", "The bytes of those operations, by route"},
    {"flushes", "Targets flushed, by route"},
    {"round_trips", "Waits for a target's answer, by route"},
    {"lock_waits", "Locks that were not free at once, by route"},
};

/* The tools wrap most other calls. */
static bool is_ours(MPI_Win win) {
  return win && win->w_osc_module && win->w_osc_module->osc_win_attach == farside_attach;
}

static int notify(mca_base_pvar_t* variable, mca_base_pvar_event_t event, void* win, int* count) {
  if (event != MCA_BASE_PVAR_HANDLE_BIND) return OMPI_SUCCESS;
  *count = routes;
  if (is_ours(win)) variable->ctx ? farside_start_counting(win) : farside_start_timing(win);
  return OMPI_SUCCESS;
}

static int read_variable(const mca_base_pvar_t* variable, void* value, void* win) {
  unsigned long long* counts = value;
  const ptrdiff_t counter = (const struct variable*)variable->ctx - variables;
  for (int route = 0; route < routes; ++route)
    counts[route] = is_ours(win) ? farside_read_counter(win, route, (int)counter) : 0;
  return OMPI_SUCCESS;
}

static int read_wait_time(const mca_base_pvar_t* variable, void* value, void* win) {
  (void)variable;
  double* seconds = value;
  for (int route = 0; route < routes; ++route)
    seconds[route] = is_ours(win) ? (double)farside_read_waited(win, route) / 1e9 : 0;
  return OMPI_SUCCESS;
}

void farside_register_variables(const mca_base_component_t* component) {
  mca_base_component_pvar_register(component, "wait_time", "Seconds that calls have waited for other ranks, by route",
                                   OPAL_INFO_LVL_4, MCA_BASE_PVAR_CLASS_TIMER, MCA_BASE_VAR_TYPE_DOUBLE, NULL,
                                   MPI_T_BIND_MPI_WIN, MCA_BASE_PVAR_FLAG_READONLY, read_wait_time, NULL, notify, NULL);
  for (size_t i = 0; i < sizeof variables / sizeof *variables; ++i) {
    mca_base_component_pvar_register(component, variables[i].name, variables[i].help, OPAL_INFO_LVL_4,
                                     MCA_BASE_PVAR_CLASS_COUNTER, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, NULL,
                                     MPI_T_BIND_MPI_WIN, MCA_BASE_PVAR_FLAG_READONLY, read_variable, NULL, notify,
                                     (void*)&variables[i]);
  }
}
