/* rdma_scenarios NAME TIMES: two ranks, of which rank 0 is the origin, for the tests of the accelerated route. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring.h"

enum { TARGET = 1, LONG_WORDS = 1 << 15, MANY = 100 };

static long sent[LONG_WORDS];
static long fetched[LONG_WORDS];
static MPI_Aint start_at_target;

static void put(const struct window* window, int words) {
  MPI_Put(sent, words, MPI_LONG, TARGET, start_at_target, words, MPI_LONG, window->win);
}

static void put_and_get_back(const struct window* window, int words) {
  for (int i = 0; i < words; ++i) sent[i] = (long)words * 3 + i;
  put(window, words);
  MPI_Win_flush(TARGET, window->win);
  MPI_Get(fetched, words, MPI_LONG, TARGET, start_at_target, words, MPI_LONG, window->win);
  MPI_Win_flush(TARGET, window->win);
  require(memcmp(sent, fetched, words * sizeof *sent) == 0, "the get returns what was put");
}

static int is_stopped(int pid) {
  char path[64];
  char state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  FILE* status = fopen(path, "r");
  require(status && fscanf(status, "%*d %*s %c", &state) == 1 && fclose(status) == 0, "the target has a state");
  return state == 'T';
}

/* Without NIC atomics, the lock needs the target's CPU and so comes before the stop. */
static void use_stopped_target(enum kind kind, int locks_first) {
  struct window window = open_window(kind, MPI_COMM_WORLD, LONG_WORDS);
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, TARGET, MPI_COMM_WORLD);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window.win);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
    put_and_get_back(&window, LONG_WORDS / 2); /* Connecting needs the target. */
    if (!locks_first) MPI_Win_unlock(TARGET, window.win);
    kill(pid, SIGSTOP);
    while (!is_stopped(pid)) usleep(1000);

    if (!locks_first) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
    put_and_get_back(&window, 1);
    put_and_get_back(&window, LONG_WORDS);
    if (!locks_first) MPI_Win_unlock(TARGET, window.win);
    require(is_stopped(pid), "the target is still stopped");
    kill(pid, SIGCONT);
    if (locks_first) MPI_Win_unlock(TARGET, window.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == TARGET) require(window.words[7] == LONG_WORDS * 3 + 7, "the target holds the data");
  close_window(&window);
}

/* An empty region that comes and goes at the same address must leave the other one registered. */
static void use_attached_region(void) {
  struct window window = open_window(DYNAMIC, MPI_COMM_WORLD, LONG_WORDS);
  MPI_Win_attach(window.win, window.words, 0);
  MPI_Win_detach(window.win, window.words);
  MPI_Get_address(window.words, &start_at_target);
  MPI_Bcast(&start_at_target, 1, MPI_AINT, TARGET, MPI_COMM_WORLD);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
  if (rank_in(MPI_COMM_WORLD) == 0) put_and_get_back(&window, LONG_WORDS);
  MPI_Win_unlock_all(window.win);
  close_window(&window);
}

/* A constant lies in pages that a device cannot register for writing. */
static void use_read_only_origin(void) {
  static const long table[LONG_WORDS] = {7, [LONG_WORDS - 1] = 9};
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, LONG_WORDS);
  if (rank_in(MPI_COMM_WORLD) == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.win);
    MPI_Put(table, LONG_WORDS, MPI_LONG, TARGET, 0, LONG_WORDS, MPI_LONG, window.win);
    MPI_Win_flush(TARGET, window.win);
    MPI_Accumulate(table, LONG_WORDS, MPI_LONG, TARGET, 0, LONG_WORDS, MPI_LONG, MPI_SUM, window.win);
    MPI_Win_flush(TARGET, window.win);
    MPI_Get(fetched, LONG_WORDS, MPI_LONG, TARGET, 0, LONG_WORDS, MPI_LONG, window.win);
    MPI_Win_unlock(TARGET, window.win);
    require(fetched[0] == 14 && fetched[LONG_WORDS - 1] == 18, "the put and the sum have arrived");
  }
  close_window(&window);
}

/* The target ends by itself, since the origin may be on another host. */
static void use_dying_target(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, LONG_WORDS);
  check_ring(&window);
  MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in(MPI_COMM_WORLD) == TARGET) raise(SIGKILL);
  int class = 0;
  MPI_Error_class(MPI_Win_fence(0, window.win), &class);
  dprintf(STDOUT_FILENO, "rank 0: %s\n", class == MPI_ERR_OTHER ? "MPI_ERR_OTHER" : "something else");
  usleep(200000); /* For mpirun to pass that on. */
  _exit(0);
}

static void run_once(const char* name, const struct window* window) {
  if (strcmp(name, "put") == 0 || strcmp(name, "lock_put_unlock") == 0) put(window, 1);
  if (strcmp(name, "long_put") == 0) put(window, LONG_WORDS);
  if (strcmp(name, "get") == 0) MPI_Get(fetched, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window->win);
  if (strcmp(name, "accumulate") == 0) MPI_Accumulate(sent, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, MPI_SUM, window->win);
  for (int i = 0; i < MANY && strcmp(name, "many_puts") == 0; ++i) {
    MPI_Put(sent, 1, MPI_LONG, TARGET, i, 1, MPI_LONG, window->win);
  }
}

/* The btl's counters for two values of `times` tell what one round costs. */
static void repeat(const char* name, long times) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, LONG_WORDS);
  const int locks = strcmp(name, "lock_put_unlock") == 0;
  if (!locks) MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
  for (long i = 0; i < times && rank_in(MPI_COMM_WORLD) == 0; ++i) {
    if (locks) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.win);
    run_once(name, &window);
    locks ? MPI_Win_unlock(TARGET, window.win) : MPI_Win_flush(TARGET, window.win);
  }
  if (!locks) MPI_Win_unlock_all(window.win);
  close_window(&window);
}

static void use_windows_beyond_the_limit(void) {
  for (int i = 0; i < 2; ++i) {
    struct window window = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, (16 << 20) / sizeof(long));
    check_ring(&window);
    close_window(&window);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  require(argc == 3, "there are two arguments");
  const long number = strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "stopped_target") == 0) {
    use_stopped_target(ALLOCATE, number != 0);
    use_stopped_target(CREATE_PRIVATE, number != 0);
  } else if (strcmp(argv[1], "attached_region") == 0) {
    use_attached_region();
  } else if (strcmp(argv[1], "dying_target") == 0) {
    use_dying_target();
  } else if (strcmp(argv[1], "read_only_origin") == 0) {
    use_read_only_origin();
  } else if (strcmp(argv[1], "beyond_the_limit") == 0) {
    use_windows_beyond_the_limit();
  } else {
    repeat(argv[1], number);
  }
  MPI_Finalize();
  return 0;
}
