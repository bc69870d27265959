#include "../library.hpp"

#include <shmem.h>

namespace bench {

// Open MPI's shmem_init also starts MPI, which the timing uses.
void start_library(bool /*for_threads*/) { shmem_init(); }

void stop_library() { shmem_finalize(); }

}  // namespace bench
