// osc_farside_strict, as the rest of the component sees it.
#pragma once

#include "osc/ompi/module.hpp"

namespace farside::strict {

// Collective, before the window is made.
std::shared_ptr<CheckedWindow> prepare(MPI_Win win, MPI_Comm comm);
void wrap_calls(MPI_Win win);
// In place of Window::perform(). `request` may be null.
void perform(MPI_Win win, int rank, MPI_Aint displacement, const Operation& operation, MPI_Request* request);
// A communicator is freed, and its handle may come again.
void forget(MPI_Comm comm);
// Once the btls are gone, and with them all that could write to a copy.
void end();

}  // namespace farside::strict
