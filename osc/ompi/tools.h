/* The C glue of the tools. They wrap a window's calls, and so cost nothing when they are off. */
#pragma once

#include "osc/ompi/bridge.h"

#ifdef __cplusplus
extern "C" {
#endif

// clang-format off
#define FARSIDE_SYNC_CALLS(X) \
  X(fence) X(start) X(complete) X(post) X(wait) X(lock) X(unlock) X(lock_all) X(unlock_all) X(sync) \
  X(flush) X(flush_all) X(flush_local) X(flush_local_all)
// clang-format on

struct farside_calls {
  FARSIDE_DATA_CALLS(FARSIDE_MEMBER)
  FARSIDE_SYNC_CALLS(FARSIDE_MEMBER)
  __typeof__(farside_win_test)* test;
  __typeof__(farside_shared_query)* win_shared_query;
  int (*free)(MPI_Win win);
};

/* Replaces those of the window's calls that `outer` has. `inner` gets the former ones, which are those of all windows.
 */
void farside_wrap_calls(MPI_Win win, const struct farside_calls* outer, struct farside_calls* inner);
/* In MPI_COMM_WORLD. Negative for a process of another job. */
int farside_world_rank_of(MPI_Win win, int rank);
/* From Open MPI's progress loop. */
void farside_start_calling(int (*poll)(void));  // NOLINT(modernize-redundant-void-arg)
void farside_stop_calling(int (*poll)(void));   // NOLINT(modernize-redundant-void-arg)
/* At the start of MPI_Finalize, in every rank. A program that has only sessions never gets there. */
void farside_call_at_finalize(void (*callback)(void));  // NOLINT(modernize-redundant-void-arg)

/* Whether Open MPI's own monitoring is on. */
bool farside_find_monitoring(void);
void farside_monitor(MPI_Win win, int rank, size_t bytes, bool is_fetched);

/* profile.cpp, for MPI_T */
void farside_start_timing(MPI_Win win);
uint64_t farside_read_waited(MPI_Win win, int route);

#ifdef __cplusplus
}
#endif
