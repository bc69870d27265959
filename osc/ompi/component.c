/* The component as the MCA framework sees it: parameters, priority, start and end. */
#include "osc/ompi/component.h"

#include "ompi/constants.h"
#include "opal/mca/base/mca_base_var.h"
#include "osc/ompi/binding.h"
#include "osc/ompi/parameters.h"
#include "osc/ompi/versions.h"

char* farside_tune;

/* Under MPI Sessions, this and all that follows may run again after finalize(). */
static int register_parameters(void) {
  if (!farside_fits_ompi("mca_osc_farside")) return OMPI_ERR_NOT_AVAILABLE;
  farside_register_parameters();
  farside_tune = "";
  mca_base_component_var_register(&mca_osc_farside_component.super.osc_version, "tune",
                                  "Overrides thresholds, as a list such as shm.long_block=65536,rdma.few_calls=0",
                                  MCA_BASE_VAR_TYPE_STRING, NULL, 0, 0, OPAL_INFO_LVL_5, MCA_BASE_VAR_SCOPE_LOCAL,
                                  (void*)&farside_tune);
  farside_register_variables(&mca_osc_farside_component.super.osc_version);
  return OMPI_SUCCESS;
}

static int init(bool progress_threads, bool mpi_threads) {
  (void)progress_threads;
  (void)mpi_threads;
  farside_find_accelerator();
  farside_on_init();
  farside_skip_bindings(farside_may_skip_bindings());
  mca_osc_farside_component.allocate = farside_on_alloc_mem;
  return OMPI_SUCCESS;
}

void farside_end(void) {
  if (!mca_osc_farside_component.allocate) return;
  mca_osc_farside_component.allocate = NULL;
  farside_skip_bindings(false);
  farside_on_finalize();
}

static int finalize(void) {
  farside_end();
  farside_forget_windows();
  farside_forget_unmap_hook();
  return OMPI_SUCCESS;
}

/* The ranks do not agree on the result, so it may depend only on what they have found out together. */
static int query(struct ompi_win_t* win, void** base, size_t size, int unit, struct ompi_communicator_t* comm,
                 struct opal_info_t* info, int flavor) {
  (void)win, (void)base, (void)size, (void)unit, (void)info;
  if (ompi_hides_its_devices() && !farside_is_named()) return -1;
  return farside_can_serve(comm, flavor) ? farside_parameters.priority : -1;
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
