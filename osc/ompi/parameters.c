/* Registers the MCA parameters. */
#include "osc/ompi/component.h"

#include "opal/mca/base/mca_base_var.h"
#include "osc/ompi/parameters.h"

struct farside_parameters farside_parameters;

static const struct farside_parameters defaults = {.priority = 150, /* Above every stock component. */
                                                   .btl = "auto",
                                                   .device = "",
                                                   .trace = "",
                                                   .timeline = "",
                                                   .cpu_atomics = true,
                                                   .cross_memory = true,
                                                   .progress_thread = true,
                                                   .tcp_lanes = true,
                                                   .stall_seconds = 120,
                                                   .timeout_seconds = 900};

bool farside_wants_profile(void) {
  return farside_parameters.profile || (farside_parameters.timeline && *farside_parameters.timeline);
}

static void add_parameter(const char* name, mca_base_var_type_t type, void* storage, const char* help) {
  mca_base_component_var_register(&mca_osc_farside_component.super.osc_version, name, help, type, NULL, 0, 0,
                                  OPAL_INFO_LVL_1, MCA_BASE_VAR_SCOPE_ALL_EQ, storage);
}

void farside_register_parameters(void) {
  farside_parameters = defaults;
  add_parameter("priority", MCA_BASE_VAR_TYPE_INT, &farside_parameters.priority,
                "The highest priority of all osc components wins");
  add_parameter("btl", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.btl, farside_btl_help());
  add_parameter("device", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.device,
                "The network device of this rank, such as mlx5_0:1, cxi0 or eth0 (empty: the best one nearby)");
  add_parameter("progress_thread", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.progress_thread,
                "Serve other ranks from a thread while this one computes");
  add_parameter("tcp_lanes", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.tcp_lanes,
                "Let btl auto open TCP sockets of its own; if false, it takes pml where there is only TCP");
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
  add_parameter("strict", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.strict,
                "Report conflicting operations and misused buffers, and deliver fetched data only at completion");
  add_parameter("profile", MCA_BASE_VAR_TYPE_BOOL, &farside_parameters.profile,
                "Print at the end where the job has waited");
  add_parameter("timeline", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.timeline,
                "Profile, and write each wait to this Chrome trace file");
  add_parameter(
      "trace", MCA_BASE_VAR_TYPE_STRING, (void*)&farside_parameters.trace,
      "What to print on standard error, as a comma-separated list: windows, addresses, connect, summary, refs, memory");
}
