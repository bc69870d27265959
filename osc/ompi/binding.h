/* What Open MPI's bindings do round a call, for the calls that libfarside.so sends past them. */
#pragma once

#include "osc/ompi/bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

/* binding.c */
/* Whether the bindings do no more than check: they neither count calls nor tell a memory checker of them. */
bool farside_may_skip_bindings(void);
/* Whether any handle is a window of Farside's, whose calls neither an accelerator nor a monitor stands in. */
bool farside_serves_directly(MPI_Win win);
/* For a predefined type. MPI_REPLACE passes, and MPI_NO_OP does not. */
bool farside_allows_op(MPI_Op op, MPI_Datatype type);
bool farside_allows_displacement(MPI_Win win, MPI_Aint displacement);
/* Calls the window's error handler, and returns the error. */
int farside_raise(MPI_Win win, int error, const char* call);

/* direct_calls.cpp. Without libfarside.so it does nothing. */
void farside_skip_bindings(bool skips);

/* window_calls.cpp */
void farside_prepare_fast_paths(MPI_Win win, int flavor);

#ifdef __cplusplus
}
#endif
