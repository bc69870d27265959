// Waiting time for `farside-run --profile` to find: in each step of a halo exchange, the last rank works longest.

#include <mpi.h>
#include <stddef.h>
#include <threads.h>

enum { STEPS = 10, MILLISECOND = 1000000 };

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  double* halo = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof *halo, sizeof *halo, MPI_INFO_NULL, MPI_COMM_WORLD, &halo, &win);
  MPI_Win_set_name(win, "halo");

  MPI_Win_fence(0, win);
  for (int step = 0; step < STEPS; ++step) {
    const struct timespec work = {.tv_nsec = (rank == ranks - 1 ? 30L : 1L) * MILLISECOND};
    thrd_sleep(&work, NULL);
    const double edge = step;
    MPI_Put(&edge, 1, MPI_DOUBLE, (rank + 1) % ranks, 0, 1, MPI_DOUBLE, win);
    MPI_Win_fence(0, win);
  }

  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
