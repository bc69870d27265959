/* slips NAME: programs that break MPI's rules in ways that a stock component accepts. Each makes its slip twice. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ring.h"

static const long seven = 7;

static int own_rank(void) { return rank_in(MPI_COMM_WORLD); }

static int next_rank(void) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return (own_rank() + 1) % ranks;
}

static MPI_Group everybody(void) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  return group;
}

static struct window open_zeroed(enum kind kind) {
  const struct window window = open_window(kind, MPI_COMM_WORLD, 2);
  window.words[0] = window.words[1] = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  return window;
}

static void put_to_next(MPI_Win win) { MPI_Put(&seven, 1, MPI_LONG, next_rank(), 0, 1, MPI_LONG, win); }

static void check_and_close(struct window* window) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(window->win);
  require(window->words[0] == seven, "the put lands");
  close_window(window);
}

static void free_in_epoch(void) {
  for (int epoch = 0; epoch < 4; ++epoch) {
    long word = 0;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    if (epoch == 0) MPI_Win_fence(0, win);
    if (epoch == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, win);
    if (epoch == 2) MPI_Win_lock_all(0, win);
    if (epoch == 3) MPI_Win_post(everybody(), 0, win), MPI_Win_start(everybody(), 0, win);
    put_to_next(win);
    MPI_Win_free(&win);
    require(word == seven, "the put lands before the window goes");
  }
}

/* Only rank 0 has an operation, and makes it late. */
static void false_no_precede(void) {
  for (int round = 0; round < 2; ++round) {
    struct window window = open_zeroed(CREATE_PRIVATE);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window.win);
    if (own_rank() == 0) usleep(20000), put_to_next(window.win);
    MPI_Win_fence(own_rank() == 2 ? 0 : MPI_MODE_NOPRECEDE, window.win);
    require(own_rank() != 1 || window.words[0] == seven, "the fence completes the put");
    close_window(&window);
  }
}

static void set_hint(MPI_Win win, const char* key, const char* value) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, value);
  MPI_Win_set_info(win, info);
  MPI_Info_free(&info);
}

static void lock_despite_no_locks(void) {
  struct window window = open_zeroed(ALLOCATE);
  set_hint(window.win, "no_locks", ".TRUE.");
  MPI_Win_lock_all(0, window.win);
  MPI_Win_unlock_all(window.win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next_rank(), 0, window.win);
  put_to_next(window.win);
  MPI_Win_unlock(next_rank(), window.win);
  check_and_close(&window);
}

static void repeated_attach(void) {
  struct window window = open_zeroed(DYNAMIC);
  MPI_Win_attach(window.win, window.words, 2 * sizeof(long));
  MPI_Win_attach(window.win, window.words + 1, sizeof(long));
  MPI_Win_detach(window.win, window.words);
  MPI_Win_detach(window.win, window.words + 1);
  check_ring(&window);
  close_window(&window);
}

static void floating_swap(void) {
  struct window window = open_zeroed(CREATE_PRIVATE);
  const double values[] = {0, 1.5, 2.5};
  double before[2] = {-1, -1};
  MPI_Win_fence(0, window.win);
  for (int i = 0; i < 2; ++i)
    MPI_Compare_and_swap(&values[i + 1], &values[0], &before[i], MPI_DOUBLE, next_rank(), 0, window.win);
  MPI_Win_fence(0, window.win);
  double stored = 0;
  memcpy(&stored, window.words, sizeof stored);
  require(before[0] == 0 && before[1] == values[1] && stored == values[1], "only the first swap matches");
  close_window(&window);
}

static void access_outside_epoch(void) {
  struct window window = open_zeroed(ALLOCATE_SHARED);
  put_to_next(window.win);
  check_and_close(&window);
  window = open_zeroed(ALLOCATE);
  MPI_Win_lock(MPI_LOCK_SHARED, own_rank(), 0, window.win);
  put_to_next(window.win);
  MPI_Win_unlock(own_rank(), window.win);
  check_ring(&window);
  close_window(&window);
}

static void flush_without_lock(void) {
  struct window window = open_zeroed(ALLOCATE_SHARED);
  MPI_Win_fence(0, window.win);
  put_to_next(window.win);
  MPI_Win_flush(next_rank(), window.win);
  MPI_Win_flush_local_all(window.win);
  MPI_Win_fence(0, window.win);
  check_and_close(&window);
}

static void overlapping_epochs(void) {
  struct window window = open_zeroed(ALLOCATE_SHARED);
  MPI_Win_lock_all(0, window.win);
  put_to_next(window.win);
  MPI_Win_fence(0, window.win);
  require(window.words[0] == seven, "the fence completes the put");
  window.words[0] = 0;
  MPI_Win_post(everybody(), 0, window.win);
  MPI_Win_start(everybody(), 0, window.win);
  put_to_next(window.win);
  MPI_Win_complete(window.win);
  MPI_Win_wait(window.win);
  require(window.words[0] == seven, "the put follows the post");
  MPI_Win_unlock_all(window.win);

  MPI_Win_fence(0, window.win);
  put_to_next(window.win);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win);
  MPI_Win_unlock(0, window.win);
  MPI_Win_fence(0, window.win);
  check_and_close(&window);
}

/* With an argument, one word further: past the last rank's part. */
static void beyond_target(void) {
  struct window window = open_zeroed(ALLOCATE_SHARED);
  MPI_Win_fence(0, window.win);
  const MPI_Aint place = (2 * next_rank() + (*argument ? 2 : 0)) * (MPI_Aint)sizeof(long);
  MPI_Put(&seven, 1, MPI_LONG, 0, place, 1, MPI_LONG, window.win);
  MPI_Win_fence(0, window.win);
  check_and_close(&window);
}

static void bad_hint(void) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "no_locks", "perhaps");
  struct window window = {.kind = ALLOCATE, .comm = MPI_COMM_WORLD, .length = 2};
  MPI_Win_allocate(2 * sizeof(long), 1, info, MPI_COMM_WORLD, (void*)&window.words, &window.win);
  MPI_Info_free(&info);
  set_hint(window.win, "no_locks", "perhaps");
  check_ring(&window);
  close_window(&window);
}

static const struct program programs[] = {{"free_in_epoch", free_in_epoch},
                                          {"false_no_precede", false_no_precede},
                                          {"lock_despite_no_locks", lock_despite_no_locks},
                                          {"repeated_attach", repeated_attach},
                                          {"floating_swap", floating_swap},
                                          {"access_outside_epoch", access_outside_epoch},
                                          {"flush_without_lock", flush_without_lock},
                                          {"overlapping_epochs", overlapping_epochs},
                                          {"beyond_target", beyond_target},
                                          {"bad_hint", bad_hint},
                                          {NULL, NULL}};

int main(int argc, char** argv) { return run_named(programs, argc, argv); }
