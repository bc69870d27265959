// The communication of small applications, on any number of ranks. Each is collective and checks its outcome.
#pragma once

#include "options.hpp"

namespace bench {

// Seconds for every rank to count one key in a table spread over all ranks, and to look it up again.
double time_hash_table(const Options& options);

// Seconds to send the six faces of a three-dimensional grid to the neighbours, under fence or pscw.
double time_halo_exchange(const Options& options, Sync sync);

// Seconds to transpose a matrix whose rows are spread over the ranks. Their number must divide 312.
double time_transpose(const Options& options);

// Seconds to finish a round of unevenly dealt tasks, which idle ranks take from the others' locked queues.
double time_work_stealing(const Options& options);

}  // namespace bench
