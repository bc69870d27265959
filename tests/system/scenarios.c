/* scenarios NAME [ARGUMENT]: small MPI programs whose output and ending the system tests judge. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ring.h"

static void use_window(enum kind kind, MPI_Aint length) {
  struct window window = open_window(kind, MPI_COMM_WORLD, length);
  check_ring(&window);
  close_window(&window);
}

/* Shared windows are left out, since the ranks may be unable to share memory. */
static void ring(void) {
  for (enum kind kind = 0; kind < KINDS; ++kind) {
    if (kind != ALLOCATE_SHARED) use_window(kind, 2);
  }
}

static void many_rings(void) {
  for (int i = 0; i < 20; ++i) use_window(ALLOCATE, 2);
}

/* What Open MPI's own components can do on any machine. */
static void allocated(void) {
  void* memory = NULL;
  MPI_Alloc_mem(100, MPI_INFO_NULL, &memory);
  use_window(ALLOCATE, 2);
  MPI_Free_mem(memory);
}

static void large_windows(void) {
  const MPI_Aint length = (80 << 20) / sizeof(long);
  use_window(ALLOCATE, length);
  use_window(ALLOCATE_SHARED, length);
  use_window(CREATE_SHAREABLE, length);
}

static void out_of_range(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, 100);
  const long value = 0;
  MPI_Win_lock_all(0, window.win);
  if (rank_in(MPI_COMM_WORLD) == 1) MPI_Put(&value, 1, MPI_LONG, 2, 4321, 1, MPI_LONG, window.win);
  MPI_Win_unlock_all(window.win);
  close_window(&window);
}

static int allocate_too_much_on_rank_one(void) {
  void* base = NULL;
  MPI_Win win = MPI_WIN_NULL;
  const MPI_Aint bytes = rank_in(MPI_COMM_WORLD) == 1 ? (MPI_Aint)1 << 60 : 8;
  return MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
}

static void fatal_creation(void) { allocate_too_much_on_rank_one(); }

static void failed_creation(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  require(allocate_too_much_on_rank_one() != MPI_SUCCESS, "the creation fails");
  use_window(ALLOCATE, 2);
}

/* MPI_Finalize frees windows by their slots, and a freed window's slot is used again. So with a stand-in that only
 * rank 0 frees, it meets the two windows in the opposite order to the others. */
static void unfreed_windows(void) {
  struct window stand_in = open_window(ALLOCATE, MPI_COMM_SELF, 2);
  const struct window first = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, 2);
  if (rank_in(MPI_COMM_WORLD) == 0) close_window(&stand_in);
  const struct window second = open_window(DYNAMIC, MPI_COMM_WORLD, 2);
  check_ring(&first);
  check_ring(&second);
}

/* The first thing that a rank hears from most peers is several frames at once, which it must answer. */
static void first_contact(void) {
  enum { WINDOWS = 4 };
  struct window windows[WINDOWS];
  int ranks = 0;
  const long one = 1;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int i = 0; i < WINDOWS; ++i) {
    windows[i] = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
    windows[i].words[0] = 0;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, windows[i].win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const int rank = rank_in(MPI_COMM_WORLD);
  long before[WINDOWS];
  for (int target = 0; target < rank; ++target) {
    for (int i = 0; i < WINDOWS; ++i) MPI_Fetch_and_op(&one, &before[i], MPI_LONG, target, 0, MPI_SUM, windows[i].win);
    for (int i = 0; i < WINDOWS; ++i) MPI_Win_flush(target, windows[i].win);
  }
  for (int i = 0; i < WINDOWS; ++i) {
    MPI_Win_unlock_all(windows[i].win);
    MPI_Barrier(MPI_COMM_WORLD);
    require(windows[i].words[0] == ranks - 1 - rank, "every higher rank has added one");
    close_window(&windows[i]);
  }
}

/* Stays out of MPI, with windows open, until the file that the argument names appears. */
static void rest(void) {
  struct window shareable = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
  struct window private = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, 2);
  check_ring(&shareable);
  check_ring(&private);
  MPI_Barrier(MPI_COMM_WORLD);
  dprintf(STDOUT_FILENO, "%d\n", getpid());
  while (access(argument, F_OK) != 0) usleep(10000);
  close_window(&private);
  close_window(&shareable);
}

static const struct program scenarios[] = {{"ring", ring},
                                           {"many_rings", many_rings},
                                           {"allocated", allocated},
                                           {"large_windows", large_windows},
                                           {"out_of_range", out_of_range},
                                           {"fatal_creation", fatal_creation},
                                           {"failed_creation", failed_creation},
                                           {"unfreed_windows", unfreed_windows},
                                           {"first_contact", first_contact},
                                           {"rest", rest},
                                           {NULL, NULL}};

int main(int argc, char** argv) { return run_named(scenarios, argc, argv); }
