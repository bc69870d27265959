/* reused_memory send|put: rank 1 transfers from memory that has been freed and allocated again. A registration cache
 * that has not heard of the change sends what the old pages held. */
#include <string.h>

#include "../system/ring.h"

enum { MIB = 1 << 20, LENGTH = 256 << 10, ROUNDS = 3 };

static char received[LENGTH];
static MPI_Win inbox = MPI_WIN_NULL;

static void transfer(char* source, const char* what) {
  static char round = 0;
  ++round;
  const int rank = rank_in(MPI_COMM_WORLD);
  if (rank == 1) memset(source, round, LENGTH);
  if (inbox != MPI_WIN_NULL) {
    MPI_Win_fence(0, inbox);
    if (rank == 1) MPI_Put(source, LENGTH, MPI_BYTE, 0, 0, LENGTH, MPI_BYTE, inbox);
    MPI_Win_fence(0, inbox);
  } else if (rank == 1) {
    MPI_Send(source, LENGTH, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(received, LENGTH, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  require(rank == 1 || received[LENGTH / 2] == round, what);
}

/* From the middle of rank 0's part if that can be reached by pointer, and from the rank's own. */
static void transfer_from_parts(MPI_Win win, const char* what) {
  for (int owner = 0; owner < 2; ++owner) {
    MPI_Aint size = 0;
    int unit = 0;
    char* part = NULL;
    MPI_Win_shared_query(win, owner, &size, &unit, (void*)&part);
    MPI_Bcast(&size, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    if (size > 0) transfer(part ? part + size / 2 : NULL, what);
  }
}

static void transfer_from_reused_memory(MPI_Aint bytes) {
  char* own = NULL;
  MPI_Win win = MPI_WIN_NULL;
  for (int round = 0; round < ROUNDS; ++round) {
    MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&own, &win);
    transfer_from_parts(win, "a shared window's present data arrives");
    MPI_Win_free(&win);
  }
  for (int round = 0; round < ROUNDS; ++round) {
    MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&own, &win);
    transfer_from_parts(win, "an allocated window's present data arrives");
    MPI_Win_free(&win);
  }
}

/* A block that stays keeps the addresses in use, while much else is freed and its pages go back to the system. */
static void transfer_from_reused_blocks(void) {
  enum { BLOCKS = 5 };
  char* pins[ROUNDS];
  for (int round = 0; round < ROUNDS; ++round) {
    char* blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; ++i) MPI_Alloc_mem(i == 0 ? MIB : 30 * MIB, MPI_INFO_NULL, (void*)&blocks[i]);
    MPI_Alloc_mem(8, MPI_INFO_NULL, (void*)&pins[round]);
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(blocks[0], MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    transfer_from_parts(win, "an MPI_Alloc_mem block's present data arrives");
    MPI_Win_free(&win);
    for (int i = 0; i < BLOCKS; ++i) MPI_Free_mem(blocks[i]);
  }
  for (int round = 0; round < ROUNDS; ++round) MPI_Free_mem(pins[round]);
}

static void by_send(void) {
  transfer_from_reused_memory(5 * MIB);
  transfer_from_reused_memory(9 * MIB);
  transfer_from_reused_blocks();
}

static void by_put(void) {
  MPI_Win_create(received, LENGTH, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &inbox);
  by_send();
  MPI_Win_free(&inbox);
}

int main(int argc, char** argv) {
  static const struct program programs[] = {{"send", by_send}, {"put", by_put}, {NULL, NULL}};
  return run_named(programs, argc, argv);
}
