// What the machine can do without MPI in the way. Each is collective and returns seconds.
#pragma once

#include <cstddef>

#include "options.hpp"

namespace bench {

double time_memcpy(const Options& options, std::size_t bytes);

// In the large array, from a place that depends on the last load.
double time_dependent_loads(const Options& options);

// A cache line to the other rank's core and back. Needs one host.
double time_cache_line_round_trip(const Options& options);

// The same between two threads on these processors, in a millisecond or two. Not collective, and needs no MPI.
double probe_core_distance(int first_cpu, int second_cpu);

// `bytes` to the target and eight back, over a busy-polled socket.
double time_tcp_round_trip(const Options& options, std::size_t bytes);

}  // namespace bench
