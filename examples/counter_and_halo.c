// Two common uses of one-sided MPI, each checked against a known answer. Runs on any number of ranks.

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { TASKS = 10000, ROWS = 64, COLUMNS = 32, STEPS = 100 };

// Ranks draw task numbers from a counter on rank 0 until none is left. Each task must be drawn exactly once.
static bool share_tasks(int rank) {
  long* counter = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(rank == 0 ? sizeof(long) : 0, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
  MPI_Win_lock_all(0, win);
  if (rank == 0) *counter = 0;
  MPI_Win_sync(win);
  MPI_Barrier(MPI_COMM_WORLD);

  static int times_drawn[TASKS];
  const long one = 1;
  for (;;) {
    long task = 0;
    MPI_Fetch_and_op(&one, &task, MPI_LONG, 0, 0, MPI_SUM, win);
    MPI_Win_flush(0, win);
    if (task < 0 || task >= TASKS) break;
    ++times_drawn[task];
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);

  MPI_Allreduce(MPI_IN_PLACE, times_drawn, TASKS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int task = 0; task < TASKS; ++task) {
    if (times_drawn[task] != 1) return false;
  }
  return true;
}

static double cell_value(int rank, int step, int row, int column) {
  return (((double)rank * STEPS + step) * ROWS + row) * COLUMNS + column;
}

// Ranks form a ring of grids. In each step they put their edge columns into their neighbours' halo columns.
static bool exchange_halos(int rank, int ranks) {
  enum { LEFT_HALO = 0, LEFT_EDGE = 1, RIGHT_EDGE = COLUMNS - 2, RIGHT_HALO = COLUMNS - 1 };
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;

  double(*grid)[COLUMNS] = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(ROWS * sizeof *grid, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &grid, &win);
  MPI_Datatype column_type = MPI_DATATYPE_NULL;
  MPI_Type_vector(ROWS, 1, COLUMNS, MPI_DOUBLE, &column_type);
  MPI_Type_commit(&column_type);

  bool correct = true;
  for (int step = 0; step < STEPS; ++step) {
    for (int row = 0; row < ROWS; ++row) {
      for (int column = LEFT_EDGE; column <= RIGHT_EDGE; ++column)
        grid[row][column] = cell_value(rank, step, row, column);
    }

    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(&grid[0][LEFT_EDGE], 1, column_type, left, RIGHT_HALO, 1, column_type, win);
    MPI_Put(&grid[0][RIGHT_EDGE], 1, column_type, right, LEFT_HALO, 1, column_type, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    for (int row = 0; row < ROWS; ++row) {
      correct &= grid[row][LEFT_HALO] == cell_value(left, step, row, RIGHT_EDGE);
      correct &= grid[row][RIGHT_HALO] == cell_value(right, step, row, LEFT_EDGE);
    }
  }
  MPI_Type_free(&column_type);
  MPI_Win_free(&win);
  return correct;
}

static bool report(int rank, const char* what, bool correct) {
  MPI_Allreduce(MPI_IN_PLACE, &correct, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
  if (rank == 0) printf("%s: %s\n", what, correct ? "correct" : "WRONG");
  return correct;
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool counter_correct = report(rank, "shared counter", share_tasks(rank));
  const bool halos_correct = report(rank, "halo exchange", exchange_halos(rank, ranks));
  MPI_Finalize();
  return counter_correct && halos_correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
