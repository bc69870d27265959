// Rows that move or sum doubles. Each is collective, checks both ranks' memory and returns seconds per iteration.
#pragma once

#include "options.hpp"
#include "shape.hpp"

namespace bench {

double time_transfer(const Options& options, Operation operation, const Shape& shape, Sync sync);

// Makes, commits and frees the target's type in every iteration, as ARMCI-MPI does.
double time_sum_through_new_type(const Options& options, Patch patch);

// flush_local_all and flush_all with nothing outstanding.
double time_idle_flushes(const Options& options);

}  // namespace bench
