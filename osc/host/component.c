/* The component as the MCA framework sees it: parameters, priority, start and end. */
#include "osc/host/component.h"

#include "ompi/constants.h"
#include "ompi/mca/osc/base/base.h"
#include "opal/mca/base/mca_base_var.h"
#include "osc/host/bridge.h"
#include "osc/host/versions.h"

static int priority;

struct farside_parameters farside_parameters;

static const struct farside_parameters defaults = {.btl = "auto",
                                                   .trace = "",
                                                   .cpu_atomics = true,
                                                   .cross_memory = true,
                                                   .progress_thread = true,
                                                   .tcp_lanes = true,
                                                   .stall_seconds = 120,
                                                   .timeout_seconds = 900};

OMPI_DECLSPEC extern struct farside_component mca_osc_farside_component;

static void add_parameter(const char* name, mca_base_var_type_t type, void* storage, const char* help) {
  mca_base_component_var_register(&mca_osc_farside_component.super.osc_version, name, help, type, NULL, 0, 0,
                                  OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_ALL_EQ, storage);
}

/* Under MPI Sessions, this and all that follows may run again after finalize(). */
static int register_parameters(void) {
  if (!farside_fits_host("mca_osc_farside")) return OMPI_ERR_NOT_AVAILABLE;
  priority = 150; /* Above every stock component. */
  farside_parameters = defaults;
  add_parameter("priority", MCA_BASE_VAR_TYPE_INT, &priority, "The highest priority of all osc components wins");
  add_parameter("btl", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.btl,
                "The transport between hosts: ucx, verbs, pml, or auto for the first of these that every rank can use");
  add_parameter("progress_thread", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.progress_thread,
                "Serve other ranks from a thread while this one computes");
  add_parameter("tcp_lanes", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.tcp_lanes,
                "Open a plain socket to a busy peer that UCX reaches by TCP");
  add_parameter("cross_memory", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.cross_memory,
                "Reach private memory on the same host with process_vm_readv and process_vm_writev");
  add_parameter("cpu_atomics", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.cpu_atomics,
                "Lock and accumulate on the same host with the origin's CPU; if false, the target runs them");
  add_parameter("ranks_per_host", MCA_BASE_VAR_TYPE_INT, &farside_parameters.ranks_per_host,
                "For tests: treat each N ranks of a host as a host of their own (0: off)");
  add_parameter("stall_seconds", MCA_BASE_VAR_TYPE_INT, &farside_parameters.stall_seconds,
                "A call that has waited this long says what for (0: never)");
  add_parameter("timeout_seconds", MCA_BASE_VAR_TYPE_INT, &farside_parameters.timeout_seconds,
                "A rank on another host whose progress thread does not answer for this long is an error (0: never)");
  add_parameter(
      "trace", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.trace,
      "What to print on standard error, as a comma-separated list: windows, addresses, connect, summary, refs, memory");
  farside_register_variables(&mca_osc_farside_component.super.osc_version);
  return OMPI_SUCCESS;
}

static int init(bool progress_threads, bool mpi_threads) {
  (void)progress_threads;
  (void)mpi_threads;
  farside_find_accelerator();
  farside_on_init();
  mca_osc_farside_component.allocate = farside_on_alloc_mem;
  return OMPI_SUCCESS;
}

void farside_end(void) {
  if (!mca_osc_farside_component.allocate) return;
  mca_osc_farside_component.allocate = NULL;
  farside_on_finalize();
}

static int finalize(void) {
  farside_end();
  farside_forget_windows();
  farside_forget_unmap_hook();
  return OMPI_SUCCESS;
}

/* A selection that does not exclude lists this component, or it would not be loaded. */
static bool is_asked_for_by_name(void) {
  const char* selection = ompi_osc_base_framework.framework_selection;
  return selection && *selection && *selection != '^';
}

/* The ranks do not agree on the result, so it may depend only on what they have found out together. */
static int query(struct ompi_win_t* win, void** base, size_t size, int unit, struct ompi_communicator_t* comm,
                 struct opal_info_t* info, int flavor) {
  (void)win, (void)base, (void)size, (void)unit, (void)info;
  if (host_hides_its_devices() && !is_asked_for_by_name()) return -1;
  /* osc/sm can still share memory through /dev/shm between ranks in different PID namespaces. */
  return flavor == MPI_WIN_FLAVOR_SHARED && !farside_can_share_memory(comm) ? -1 : priority;
}

struct farside_component mca_osc_farside_component = {
    .super = {.osc_version = {OMPI_OSC_BASE_VERSION_3_0_0, .mca_component_name = "farside",
                              MCA_BASE_MAKE_VERSION(component, FARSIDE_MAJOR, FARSIDE_MINOR, FARSIDE_PATCH),
                              .mca_register_component_params = register_parameters},
              .osc_init = init,
              .osc_query = query,
              .osc_select = farside_select,
              .osc_finalize = finalize},
    .free = farside_on_free_mem,
};
