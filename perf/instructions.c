/* The calls whose instructions perf/instructions counts. Each row is one call of measured(), and its name is printed.
 */
#include <mpi.h>
#include <stdio.h>

enum { CALLS = 1000 };

static long word;
static long before;

static void nothing(MPI_Win win) { (void)win; }
static void put(MPI_Win win) { MPI_Put(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); }
static void get(MPI_Win win) { MPI_Get(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win); }
static void sum(MPI_Win win) { MPI_Accumulate(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, MPI_SUM, win); }
static void lone_sum(MPI_Win win) { sum(win), MPI_Win_flush_local(1, win); }
static void fetch_add(MPI_Win win) { MPI_Fetch_and_op(&word, &before, MPI_LONG, 1, 0, MPI_SUM, win); }
static void flush(MPI_Win win) { MPI_Win_flush(1, win); }

static void lock_unlock(MPI_Win win) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
  MPI_Win_unlock(1, win);
}

static void lock_all_get(MPI_Win win) {
  MPI_Win_lock_all(0, win);
  get(win);
  MPI_Win_unlock_all(win);
}

/* Not static, so that it keeps its name. */
__attribute__((noinline)) void measured(void (*call)(MPI_Win), MPI_Win win) {
  for (int i = 0; i < CALLS; ++i) call(win);
}

static void row(const char* name, void (*call)(MPI_Win), MPI_Win win) {
  for (int i = 0; i < CALLS; ++i) call(win);
  measured(call, win);
  printf("%s\n", name);
}

int main(int argc, char** argv) {
  int rank = 0;
  void* base = NULL;
  static long private_word;
  MPI_Win mapped = MPI_WIN_NULL;
  MPI_Win unmapped = MPI_WIN_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&base, &mapped);
  MPI_Win_create(&private_word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &unmapped);
  if (rank == 0) {
    row("loop", nothing, mapped);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, mapped);
    row("put", put, mapped);
    row("get", get, mapped);
    row("sum", sum, mapped);
    row("sum-flush", lone_sum, mapped);
    row("fetch-add", fetch_add, mapped);
    row("flush", flush, mapped);
    MPI_Win_unlock_all(mapped);
    row("lock-unlock", lock_unlock, mapped);
    row("lock_all-get", lock_all_get, mapped);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, unmapped);
    row("batched-put", put, unmapped);
    MPI_Win_unlock_all(unmapped);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&unmapped);
  MPI_Win_free(&mapped);
  return MPI_Finalize();
}
