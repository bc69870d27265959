/* device_scenarios NAME: what the MPI suite cannot show when it is moved to the device. For two ranks. */
#include <unistd.h>

#include "../system/ring.h"
#include "device_address.h"

enum { LONG_TRANSFER = 32 * 1024 };

/* One datatype reaches a private, a shareable and a device region, on each rank and from each rank. */
static void mixed_regions(void) {
  static long private_word;
  static long device_word;
  long* shareable_word = NULL;
  MPI_Alloc_mem(sizeof(long), MPI_INFO_NULL, &shareable_word);
  *shareable_word = 0;
  void* regions[3] = {&private_word, on_device(&device_word), shareable_word};
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  for (int i = 0; i < 3; ++i) MPI_Win_attach(win, regions[i], sizeof(long));
  MPI_Aint addresses[2][3];
  MPI_Allgather(regions, 3, MPI_AINT, addresses, 3, MPI_AINT, MPI_COMM_WORLD);

  const long values[3] = {1, 2, 3};
  MPI_Win_fence(0, win);
  for (int target = 0; target < 2; ++target) {
    MPI_Datatype all = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(3, 1, addresses[target], MPI_LONG, &all);
    MPI_Type_commit(&all);
    MPI_Accumulate(values, 3, MPI_LONG, target, 0, 1, all, MPI_SUM, win);
    MPI_Type_free(&all);
    for (int i = 0; i < 3; ++i)
      MPI_Accumulate(&values[i], 1, MPI_LONG, target, addresses[target][i], 1, MPI_LONG, MPI_SUM, win);
  }
  MPI_Win_fence(0, win);
  require(private_word == 4 && device_word == 8 && *shareable_word == 12, "each region has four additions");
  MPI_Win_free(&win);
  MPI_Free_mem(shareable_word);
}

/* The progress thread hears the commands, and the test accelerator ends the job if it runs them. */
static void target_away(void) {
  static long words[LONG_TRANSFER];
  static long fetched[LONG_TRANSFER];
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(on_device(words), sizeof words, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (rank_in(MPI_COMM_WORLD) == 1) {
    usleep(300000);
  } else {
    const long seven = 7;
    usleep(50000);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Accumulate(&seven, 1, MPI_LONG, 1, LONG_TRANSFER - 1, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_flush(1, win);
    MPI_Get(fetched, LONG_TRANSFER, MPI_LONG, 1, 0, LONG_TRANSFER, MPI_LONG, win);
    MPI_Win_unlock(1, win);
    require(fetched[LONG_TRANSFER - 1] == seven, "the target has run both");
  }
  MPI_Win_free(&win);
}

static int get_and_flush(void* buffer, int target, MPI_Win win) {
  int error = MPI_Get(buffer, 1, MPI_LONG, target, 0, 1, MPI_LONG, win);
  if (error == MPI_SUCCESS) error = MPI_Win_flush(target, win);
  MPI_Error_class(error, &error);
  return error;
}

static void failed_copies(void) {
  void* lost = on_device((void*)64);
  long word = 5;
  long fetched = 0;
  MPI_Win win = MPI_WIN_NULL;
  void* base = rank_in(MPI_COMM_WORLD) == 0 ? on_device(&word) : lost;
  MPI_Win_create(base, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, win);
  require(get_and_flush(lost, 0, win) == MPI_ERR_OTHER, "a get into lost memory fails");
  require(get_and_flush(&fetched, 1, win) == MPI_ERR_OTHER && fetched == 0, "a get from lost memory fails");
  require(get_and_flush(on_device(&fetched), 0, win) == MPI_SUCCESS && fetched == 5, "the window still works");
  MPI_Win_unlock_all(win);
  require(MPI_Win_free(&win) == MPI_SUCCESS, "the window can be freed");
}

int main(int argc, char** argv) {
  static const struct program programs[] = {
      {"mixed_regions", mixed_regions}, {"target_away", target_away}, {"failed_copies", failed_copies}, {NULL, NULL}};
  return run_named(programs, argc, argv);
}
