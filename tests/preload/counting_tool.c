/* A profiling tool. */
#include <mpi.h>
#include <stdio.h>

static int puts_seen;
static int flushes_seen;

int MPI_Put(const void* origin, int origin_count, MPI_Datatype origin_type, int rank, MPI_Aint displacement, int count,
            MPI_Datatype type, MPI_Win win) {
  ++puts_seen;
  return PMPI_Put(origin, origin_count, origin_type, rank, displacement, count, type, win);
}

int MPI_Win_flush(int rank, MPI_Win win) {
  ++flushes_seen;
  return PMPI_Win_flush(rank, win);
}

int MPI_Finalize(void) {
  printf("the tool saw %d puts and %d flushes\n", puts_seen, flushes_seen);
  return PMPI_Finalize();
}
