// Where exceptions end and MPI error classes begin.
#pragma once

#include "common/error.hpp"
#include "osc/ompi/bridge.h"
#include "osc/window/window.hpp"

namespace farside {

inline FastPath& fast_path_of(MPI_Win win) { return *static_cast<FastPath*>(farside_fast_path_of(win)); }
inline Window& window_of(MPI_Win win) { return fast_path_of(win).window(); }

int error_class(Fault fault);
bool is_fatal(MPI_Errhandler handler);

// For the exception being handled. Prints its reason if the error will end the program, as the host cannot.
int report_error(MPI_Win win, const char* call) noexcept;

template <class Body>
int guarded(MPI_Win win, const char* call, Body body) noexcept {
  try {
    body(window_of(win));
    return MPI_SUCCESS;
  } catch (...) {
    return report_error(win, call);
  }
}

[[gnu::noinline]] int serve_others(FastPath& fast) noexcept;

// Ends a call that a program may poll with.
[[gnu::always_inline]] inline int succeed_and_serve(MPI_Win win) noexcept {
  if (fast_path_of(win).is_due_to_serve()) [[unlikely]]
    return serve_others(fast_path_of(win));
  return MPI_SUCCESS;
}

}  // namespace farside
