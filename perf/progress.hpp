// What progress at a computing target gives, and what it costs when there is no traffic.
#pragma once

#include "options.hpp"

namespace bench {

enum class Target { waits_in_mpi, computes };

// The median of fetch-and-adds with a flush, timed one by one, so each includes a clock read. An implementation that
// needs the target's MPI calls gives about the row's whole time.
double time_single_fetch_and_adds(const Options& options, Target target);

// The median time until a polling target sees a put, when the origin calls flush_local and then computes for a
// millisecond. The ranks must share a clock, as test hosts do.
double time_late_put(const Options& options);

// Seconds for a fixed piece of arithmetic, run on both ranks. To exclude helper threads that outlive their window,
// time it without a window before any other row.
double time_compute(const Options& options);
double time_compute_with_idle_window(const Options& options);

}  // namespace bench
