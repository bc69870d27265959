/* The one symbol that mca_osc_farside.so exports. mca_mpool_farside.so finds the allocator through it. */
#pragma once

#include "ompi_config.h"

#include "ompi/mca/osc/osc.h"

#define FARSIDE_COMPONENT_SYMBOL "mca_osc_farside_component"

struct farside_component {
  ompi_osc_base_component_t super;
  /* Null unless the component is in use. */
  void* (*allocate)(size_t bytes, size_t alignment);
  void (*free)(void* memory);
};

OMPI_DECLSPEC extern struct farside_component mca_osc_farside_component;

/* Whether the running Open MPI is of the series that this was built for. If not, it says so. */
bool farside_fits_ompi(const char* component);
/* Ends all that farside_on_init() began. Later calls do nothing. */
void farside_end(void);
void farside_forget_windows(void);
void farside_register_variables(const mca_base_component_t* component);
int farside_select(struct ompi_win_t* win, void** base, size_t size, int unit, struct ompi_communicator_t* comm,
                   struct opal_info_t* info, int flavor, int* model);
