/* faulty_program NAME: faults for valgrind, ASan and a debugger to find. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "../system/ring.h"

enum { MIB = 1 << 20 };

static void overflow(void) {
  char* block = NULL;
  MPI_Alloc_mem(100, MPI_INFO_NULL, (void*)&block);
  ((volatile char*)block)[100] = 1;
  MPI_Free_mem(block);
}

/* Each kind of memory is filled with a letter of its own. The last rank then crashes. */
static void crash(void) {
  char* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  const int is_last = rank_in(MPI_COMM_WORLD) == 1;
  MPI_Win_allocate(32 * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &win);
  memset(memory, 'F', 32 * MIB);
  MPI_Win_free(&win);
  MPI_Alloc_mem(MIB, MPI_INFO_NULL, (void*)&memory);
  memset(memory, 'M', MIB);
  MPI_Win_allocate_shared(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &win);
  memset(memory, is_last ? 'S' : 'T', MIB);
  MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &win);
  memset(memory, is_last ? 'W' : 'N', MIB);
  char fetched = 0;
  MPI_Win_fence(0, win);
  MPI_Get(&fetched, 1, MPI_CHAR, 0, 0, 1, MPI_CHAR, win);
  MPI_Win_fence(0, win);
  signal(SIGABRT, SIG_DFL);
  if (is_last) abort();
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  static const struct program programs[] = {{"overflow", overflow}, {"crash", crash}, {NULL, NULL}};
  return run_named(programs, argc, argv);
}
