// The hot MPI calls as libfarside.so sends them here, past Open MPI's bindings. Each takes only arguments that the
// binding would pass on, and hands any others to it, so that errors stay the same.
#include <dlfcn.h>

#include "osc/ompi/data_calls.hpp"
#include "osc/ompi/small_calls.hpp"
#include "osc/ompi/window_calls.hpp"
#include "preload/preload.h"

namespace farside::direct {
namespace {

// Open MPI's own functions. The names that this library calls lead back here.
struct {
#define FARSIDE_BINDING(name, arity) decltype(&PMPI_##name) name; /* NOLINT(bugprone-macro-parentheses) */
  FARSIDE_PRELOADED_CALLS(FARSIDE_BINDING)
} binding;

int raised(int error, MPI_Win win, const char* call) {
  return error == MPI_SUCCESS ? MPI_SUCCESS : farside_raise(win, error, call);
}

// Runs `call` if `is_plain`, and else the binding.
#define FARSIDE_CALL(name, is_plain, call, ...) \
  ((is_plain) ? raised(call(__VA_ARGS__), win, "MPI_" #name) : binding.name(__VA_ARGS__))

bool has_target(int rank, MPI_Win win) { return farside_serves_directly(win) && epochs_of(win).has_rank(rank); }

bool is_plain(FARSIDE_TARGET, MPI_Win win) {
  return has_target(rank, win) && farside_allows_displacement(win, displacement) && target_count > 0 && target_type &&
         farside_dense_size(target_type) > 0;
}

bool may_try(MPI_Datatype type, MPI_Win win) { return farside_serves_directly(win) && type; }

// ---- Beyond the word tier. These need a stack frame. ----

[[gnu::noinline, gnu::flatten]] int put_rest(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  if (may_try(target_type, win) && span::try_put(ORIGIN, TARGET, win)) return MPI_SUCCESS;
  return FARSIDE_CALL(Put, MATCHES_TARGET(origin) && is_plain(TARGET, win), small::put, ORIGIN, TARGET, win);
}

[[gnu::noinline, gnu::flatten]] int get_rest(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  if (may_try(target_type, win) && span::try_get(ORIGIN, TARGET, win)) return MPI_SUCCESS;
  return FARSIDE_CALL(Get, MATCHES_TARGET(origin) && is_plain(TARGET, win), small::get, ORIGIN, TARGET, win);
}

[[gnu::noinline]] int rput_rest(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return FARSIDE_CALL(Rput, MATCHES_TARGET(origin) && is_plain(TARGET, win), span::rput, ORIGIN, TARGET, win, request);
}

[[gnu::noinline]] int rget_rest(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return FARSIDE_CALL(Rget, MATCHES_TARGET(origin) && is_plain(TARGET, win), span::rget, ORIGIN, TARGET, win, request);
}

template <auto Call>
[[gnu::noinline]] int accumulate_rest(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  const bool is_allowed = MATCHES_TARGET(origin) && is_plain(TARGET, win) && farside_allows_op(op, target_type);
  return FARSIDE_CALL(Accumulate, is_allowed, Call, ORIGIN, TARGET, op, win);
}

[[gnu::noinline, gnu::flatten]] int replace(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (MATCHES_TARGET(origin) && may_try(target_type, win) &&
      span::try_accumulate(origin, nullptr, TARGET, MPI_REPLACE, win))
    return MPI_SUCCESS;
  return accumulate_rest<small::accumulate>(ORIGIN, TARGET, op, win);
}

[[gnu::noinline]] int get_accumulate_rest(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op,
                                          MPI_Win win) {
  const bool is_allowed =
      is_plain(TARGET, win) &&
      (op == MPI_NO_OP ? origin_count >= 0 : MATCHES_TARGET(origin) && farside_allows_op(op, target_type));
  return FARSIDE_CALL(Get_accumulate, is_allowed, farside_get_accumulate, ORIGIN, RESULT, TARGET, op, win);
}

[[gnu::noinline]] int fetch_and_op_rest(const void* origin, void* result, MPI_Datatype type, int rank,
                                        MPI_Aint displacement, MPI_Op op, MPI_Win win) {
  return FARSIDE_CALL(Fetch_and_op, is_plain(rank, displacement, 1, type, win), span::fetch_and_op, origin, result,
                      type, rank, displacement, op, win);
}

[[gnu::noinline]] int compare_and_swap_rest(const void* origin, const void* expected, void* result, MPI_Datatype type,
                                            int rank, MPI_Aint displacement, MPI_Win win) {
  return FARSIDE_CALL(Compare_and_swap, is_plain(rank, displacement, 1, type, win), span::compare_and_swap, origin,
                      expected, result, type, rank, displacement, win);
}

[[gnu::noinline]] int flush_rest(int rank, MPI_Win win) {
  return FARSIDE_CALL(Win_flush, farside_serves_directly(win), farside_flush, rank, win);
}

// ---- The entry points ----

int Put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  if (may_try(target_type, win) && word::put(ORIGIN, TARGET, win)) [[likely]]
    return MPI_SUCCESS;
  return put_rest(ORIGIN, TARGET, win);
}

int Get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  if (may_try(target_type, win) && word::get(ORIGIN, TARGET, win)) [[likely]]
    return MPI_SUCCESS;
  return get_rest(ORIGIN, TARGET, win);
}

int Rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  if (may_try(target_type, win) && word::put(ORIGIN, TARGET, win)) [[likely]]
    return word::finished(win, request);
  return rput_rest(ORIGIN, TARGET, win, request);
}

int Rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  if (may_try(target_type, win) && word::get(ORIGIN, TARGET, win)) [[likely]]
    return word::finished(win, request);
  return rget_rest(ORIGIN, TARGET, win, request);
}

int Accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (target_count == 1 && MATCHES_TARGET(origin) && farside_serves_directly(win)) [[likely]] {
    if (word::queue(origin, target_type, rank, displacement, op, win)) return MPI_SUCCESS;
    if (epochs_of(win).bursts().wants_queue())
      return accumulate_rest<span::accumulate_in_burst>(ORIGIN, TARGET, op, win);
    if (word::sum(origin, nullptr, target_type, rank, displacement, op, win)) return MPI_SUCCESS;
  }
  if (op == MPI_REPLACE) return replace(ORIGIN, TARGET, op, win);
  return accumulate_rest<span::accumulate>(ORIGIN, TARGET, op, win);
}

// With Accumulate(MPI_REPLACE), this is how ARMCI-MPI gets and puts.
[[gnu::flatten]] int Get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (op == MPI_NO_OP && origin_count >= 0 && may_try(target_type, win) &&
      span::try_get_accumulate(ORIGIN, RESULT, TARGET, MPI_NO_OP, win))
    return succeed_and_serve(win);
  return get_accumulate_rest(ORIGIN, RESULT, TARGET, op, win);
}

int Fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                 MPI_Win win) {
  if (farside_serves_directly(win) && word::sum(origin, result, type, rank, displacement, op, win)) [[likely]]
    return succeed_and_serve(win);
  return fetch_and_op_rest(origin, result, type, rank, displacement, op, win);
}

int Compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Win win) {
  if (farside_serves_directly(win) && word::compare_and_swap(origin, expected, result, type, rank, displacement, win))
      [[likely]]
    return succeed_and_serve(win);
  return compare_and_swap_rest(origin, expected, result, type, rank, displacement, win);
}

int Win_flush(int rank, MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).flush_is_trivial(rank)) [[likely]]
    return finish_flush(win, Level::remote);
  return flush_rest(rank, win);
}

int Win_flush_local(int rank, MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).flush_is_trivial(rank)) [[likely]]
    return finish_flush(win, Level::local);
  return binding.Win_flush_local(rank, win);
}

int Win_flush_all(MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).flush_is_trivial()) [[likely]]
    return finish_flush(win, Level::remote);
  return binding.Win_flush_all(win);
}

int Win_flush_local_all(MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).flush_is_trivial()) [[likely]]
    return finish_flush(win, Level::local);
  return binding.Win_flush_local_all(win);
}

[[gnu::flatten]] int Win_lock(int type, int rank, int assertion, MPI_Win win) {
  if ((type == MPI_LOCK_SHARED || type == MPI_LOCK_EXCLUSIVE) && assertion == 0 && farside_serves_directly(win) &&
      epochs_of(win).try_lock_first(rank, mode_of(type))) [[likely]]
    return MPI_SUCCESS;
  return binding.Win_lock(type, rank, assertion, win);
}

[[gnu::flatten]] int Win_unlock(int rank, MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).try_unlock_last(rank)) [[likely]]
    return succeed_and_serve(win);
  return binding.Win_unlock(rank, win);
}

[[gnu::flatten]] int Win_lock_all(int assertion, MPI_Win win) {
  if ((assertion & ~MPI_MODE_NOCHECK) == 0 && farside_serves_directly(win) &&
      epochs_of(win).try_lock_all(assertion == 0)) [[likely]]
    return MPI_SUCCESS;
  return binding.Win_lock_all(assertion, win);
}

[[gnu::flatten]] int Win_unlock_all(MPI_Win win) {
  if (farside_serves_directly(win) && epochs_of(win).try_unlock_all()) [[likely]]
    return succeed_and_serve(win);
  return binding.Win_unlock_all(win);
}

int Wait(MPI_Request* request, MPI_Status* status) {
  if (!request || *request != farside_finished_request() || status != MPI_STATUS_IGNORE)
    return binding.Wait(request, status);
  *request = MPI_REQUEST_NULL;
  return MPI_SUCCESS;
}

}  // namespace
}  // namespace farside::direct

void farside_skip_bindings(bool skips) {
  using namespace farside::direct;
  const auto redirect = reinterpret_cast<decltype(&farside_redirect)>(dlsym(RTLD_DEFAULT, "farside_redirect"));
  Dl_info own{};
  if (!redirect || dladdr(&binding, &own) == 0) return;
  // A search from this component goes to Open MPI, and not to what is preloaded.
  void* component = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!component) return;
  const auto swap = [&]<class Function>(const char* name, Function*& original, Function* replacement) {
    original = reinterpret_cast<Function*>(dlsym(component, name));
    const auto from = reinterpret_cast<farside_function>(skips ? original : replacement);
    const auto to = reinterpret_cast<farside_function>(skips ? replacement : original);
    redirect(name, from, to);
    redirect(name + 1, from, to);
  };
#define FARSIDE_SWAP(name, arity) swap("PMPI_" #name, binding.name, &(name));
  FARSIDE_PRELOADED_CALLS(FARSIDE_SWAP)
  dlclose(component);
}
