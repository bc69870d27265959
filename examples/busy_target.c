// Ranks deliver results into the heap of rank 0, which makes no MPI call until all have arrived. That needs an MPI
// that serves a window while its owner computes. Runs on any number of ranks.

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PATIENCE_SECONDS = 20 };

static bool arrives(const volatile long* sum, long expected) {
  const time_t deadline = time(NULL) + PATIENCE_SECONDS;
  while (*sum != expected) {
    if (time(NULL) > deadline) return false;
  }
  return true;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  long* sum = calloc(1, sizeof *sum);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(sum, sizeof *sum, sizeof *sum, MPI_INFO_NULL, MPI_COMM_WORLD, &win);

  bool correct = true;
  if (rank == 0) {
    correct = arrives(sum, (long)ranks * (ranks - 1) / 2);
    printf("busy target: %s\n", correct ? "correct" : "WRONG");
  } else {
    const long result = rank;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    MPI_Accumulate(&result, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_unlock(0, win);
  }

  MPI_Win_free(&win);
  free(sum);
  MPI_Finalize();
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
