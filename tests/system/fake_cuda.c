/* Preloaded, it makes Open MPI 4.1 pass for a CUDA-aware one. */
#include <mpi.h>
#include <stdbool.h>

extern bool opal_cuda_support __attribute__((weak));

/* Afterwards, since a host that is built without CUDA refuses to start with this set. */
int MPI_Init(int* argc, char*** argv) {
  const int error = PMPI_Init(argc, argv);
  opal_cuda_support = true;
  return error;
}
