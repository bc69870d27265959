// Origin, result and compare buffers that lie on a device.
#pragma once

#include "osc/message/operation.hpp"
#include "osc/ompi/bridge.h"

namespace farside {

// For an Open MPI with an accelerator. Returns false, with nothing done, if all of the operation's buffers are host
// memory. Otherwise it runs the operation on copies of them, and returns when they are free again.
bool try_staged(MPI_Win win, int rank, MPI_Aint displacement, const Operation& operation, MPI_Request* request);

}  // namespace farside
