// Rows in which several ranks or threads draw tickets from one counter at the target. Each is collective, checks that
// every ticket was drawn once, and returns the seconds in which each of them draws one.
#pragma once

#include "options.hpp"

namespace bench {

enum class Draw { fetch_add, compare_swap, get_and_put_under_lock };

double time_ranks_drawing(const Options& options, Draw draw);

// By fetch-and-add.
double time_threads_drawing(const Options& options);

}  // namespace bench
