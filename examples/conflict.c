// A bug for `farside-run --strict` to find: every rank puts its result in the same place. Runs on 2 or more ranks.

#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  int* results = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(ranks * (MPI_Aint)sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &results, &win);
  MPI_Win_set_name(win, "results");

  const int result = 100 + rank;
  MPI_Win_fence(0, win);
  MPI_Put(&result, 1, MPI_INT, 0, 0, 1, MPI_INT, win);  // The displacement should be `rank`.
  MPI_Win_fence(0, win);
  if (rank == 0) printf("the first result is %d\n", results[0]);

  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
