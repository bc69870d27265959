/* Between libfarside.so and the component. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* The calls that it defines under MPI_ and PMPI_, with their numbers of arguments. */
/* clang-format off */
#define FARSIDE_PRELOADED_CALLS(X) \
  X(Put, 8) X(Get, 8) X(Rput, 9) X(Rget, 9) X(Accumulate, 9) X(Get_accumulate, 12) \
  X(Fetch_and_op, 7) X(Compare_and_swap, 7) \
  X(Win_flush, 2) X(Win_flush_local, 2) X(Win_flush_all, 1) X(Win_flush_local_all, 1) \
  X(Win_lock, 4) X(Win_unlock, 2) X(Win_lock_all, 2) X(Win_unlock_all, 1) X(Wait, 2)
/* clang-format on */

typedef void (*farside_function)(void);  // NOLINT(modernize-use-using,modernize-redundant-void-arg)

/* If the call of that name goes to `from`, it goes to `to` from now on. One that a profiling tool defines does not go
 * to Open MPI's function, so the tool keeps it. */
void farside_redirect(const char* name, farside_function from, farside_function to);

#ifdef __cplusplus
}
#endif
