// Where exceptions end and MPI error classes begin.
#pragma once

#include "common/error.hpp"
#include "osc/ompi/module.hpp"

namespace farside {

int error_class(Fault fault);
bool is_fatal(MPI_Errhandler handler);

// For the exception being handled. Prints its reason if the error will end the program, as Open MPI cannot.
[[gnu::noinline]] int report_error(MPI_Win win, const char* call) noexcept;

// Says so, once for each key and host. Keys are letters, digits and underscores.
void warn_once(std::string_view key, std::string_view warning);
// Only under the default handler: a program that has set its own gets the error, as does a strict one.
bool forgive(MPI_Win win, Slip slip);

template <class Body>
int guarded(MPI_Win win, const char* call, Body body) noexcept {
  try {
    body(window_of(win));
    return MPI_SUCCESS;
  } catch (...) {
    return report_error(win, call);
  }
}

[[gnu::noinline]] int serve_others(PollCounts& polls) noexcept;

// Ends a call that a program may poll with.
[[gnu::always_inline]] inline int succeed_and_serve(MPI_Win win) noexcept {
  if (tail_of(win).polls.is_due()) [[unlikely]]
    return serve_others(tail_of(win).polls);
  return MPI_SUCCESS;
}

}  // namespace farside
