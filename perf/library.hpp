// Starts and stops the library that the rows time. perf/shmem has these two, and all_rows(), for OpenSHMEM.
#pragma once

namespace bench {

void start_library(bool for_threads);
void stop_library();

}  // namespace bench
