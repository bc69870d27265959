#include "library.hpp"

#include "ranks.hpp"

namespace bench {

void start_library(bool for_threads) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, for_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
}

void stop_library() { MPI_Finalize(); }

}  // namespace bench
