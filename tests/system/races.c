/* races NAME: threads that meet in one process's windows, in ways that need much time or data. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "ring.h"

enum { MIB = 1 << 20 };

static struct window window;
static const long one = 1;

static int own_rank(void) { return rank_in(MPI_COMM_WORLD); }
static void put_one(int target, MPI_Win win) { MPI_Put(&one, 1, MPI_LONG, target, 0, 1, MPI_LONG, win); }

static void* move_2gib(void* unused) {
  char* data = calloc(16, MIB);
  usleep(300000);
  for (int i = 0; i < 135; ++i) {
    MPI_Put(data, 16 * MIB, MPI_BYTE, 2, 16, 16 * MIB, MPI_BYTE, window.win);
    MPI_Win_flush(2, window.win);
  }
  free(data);
  MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return unused;
}

/* Rank 0's flush of rank 2 is answered at once, but looked at only after rank 1 has let go of its lock. */
static void flush_beside_2gib(void) {
  window = open_window(ALLOCATE, MPI_COMM_WORLD, 17L * MIB / (long)sizeof(long));
  if (own_rank() == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank() == 1) {
    for (int told = 0; !told; usleep(1000)) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &told, MPI_STATUS_IGNORE);
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_unlock(1, window.win);
  } else if (own_rank() == 0) {
    pthread_t mover = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 2, 0, window.win);
    MPI_Win_flush(2, window.win);
    pthread_create(&mover, NULL, move_2gib, NULL);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.win);
    put_one(1, window.win);
    put_one(2, window.win);
    MPI_Win_flush_all(window.win);
    pthread_join(mover, NULL);
    MPI_Win_unlock(1, window.win);
    MPI_Win_unlock(2, window.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_fence(0, window.win);
  require(own_rank() == 0 || window.words[0] == one, "the puts land");
  close_window(&window);
}

static void* finish_and_free(void* unused) {
  if (own_rank() == 0) {
    put_one(1, window.win);
    MPI_Win_unlock(1, window.win);
  }
  close_window(&window);
  return unused;
}

/* One thread frees a window while the thread that has locked it locks another. */
static void free_beside_lock(void) {
  mallopt(M_PERTURB, 165);
  struct window second = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
  for (int round = 0; round < 3000; ++round) {
    window = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
    if (own_rank() != 0) {
      finish_and_free(NULL);
      continue;
    }
    pthread_t worker = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
    pthread_create(&worker, NULL, finish_and_free, NULL);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, second.win);
    put_one(1, second.win);
    MPI_Win_unlock(1, second.win);
    pthread_join(worker, NULL);
  }
  MPI_Win_fence(0, second.win);
  require(own_rank() == 0 || second.words[0] == one, "the put lands");
  close_window(&second);
}

static const struct program programs[] = {
    {"flush_beside_2gib", flush_beside_2gib}, {"free_beside_lock", free_beside_lock}, {NULL, NULL}};

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  run_named_without_init(programs, argc, argv);
  return MPI_Finalize();
}
