// osc_farside_profile, and the traffic that Open MPI's monitoring counts.
#pragma once

#include "osc/ompi/module.hpp"

namespace farside::profile {

// When the component starts and ends.
void begin();
void end();

// Making a window starts with asking the components, where a rank may already wait for the others.
void note_query();
// Collective, before the window is made.
std::shared_ptr<ProfiledWindow> prepare(MPI_Win win, MPI_Comm comm, Flavor flavor);
// Does nothing unless the window is profiled or monitored.
void wrap_calls(MPI_Win win);
// Before Open MPI's window goes.
void sum_up(Window& window);

}  // namespace farside::profile
