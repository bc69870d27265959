// A bug that hides on one host: the result of a get is read before the flush. `farside-run --strict` brings it out.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  long* answer = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof *answer, sizeof *answer, MPI_INFO_NULL, MPI_COMM_WORLD, &answer, &win);
  *answer = 42;
  MPI_Barrier(MPI_COMM_WORLD);

  long fetched = 0;
  MPI_Win_lock_all(0, win);
  MPI_Get(&fetched, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
  const long seen = fetched;  // This belongs after the flush.
  MPI_Win_flush(0, win);
  MPI_Win_unlock_all(win);
  if (seen != 42) {
    fprintf(stderr, "rank %d has read %#lx\n", rank, seen);
    abort();
  }

  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
