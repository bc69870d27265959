/* networks NAME [ARGUMENT]: MPI programs for the tests of bad and crowded networks. They print nothing if all is well.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ring.h"

static int ranks_in_world(void) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

static struct window open_counter(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, window.win);
  return window;
}

static long count_at(int target, const struct window* window) {
  const long one = 1;
  long before = -1;
  MPI_Fetch_and_op(&one, &before, MPI_LONG, target, 0, MPI_SUM, window->win);
  MPI_Win_flush(target, window->win);
  return before;
}

static void close_counter(struct window* window, long expected) {
  MPI_Barrier(MPI_COMM_WORLD);
  require(count_at(rank_in(MPI_COMM_WORLD), window) == expected, "every addition has landed once");
  MPI_Win_unlock_all(window->win);
  close_window(window);
}

/* All ranks but the first stay out of MPI until it has reached each of them, and has made the file ARGUMENT. */
static void sleeping_target(void) {
  struct window window = open_counter();
  const int is_origin = rank_in(MPI_COMM_WORLD) == 0;
  if (is_origin) {
    for (int target = 1; target < ranks_in_world(); ++target) count_at(target, &window);
    FILE* file = fopen(argument, "w");
    require(file && fclose(file) == 0, "the file can be made");
  }
  while (access(argument, F_OK) != 0) usleep(1000);
  close_counter(&window, !is_origin);
}

/* On two hosts with two ranks each. The command ARGUMENT cuts the link, prints a line, and later mends it. Meanwhile
 * the connections rest, and rank 0 makes its first contact with rank 3. */
static void idle_through_outage(void) {
  struct window window = open_counter();
  const int rank = rank_in(MPI_COMM_WORLD);
  for (int i = 0; i < 100; ++i) count_at((rank + 2) % 4, &window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    FILE* outage = popen(argument, "r");  // NOLINT(cert-env33-c)
    require(outage && fgetc(outage) == '\n', "the link is cut");
    require(count_at(3, &window) == 100, "the first contact outlasts the outage");
    require(pclose(outage) == 0, "the link is mended");
  }
  /* Without spinning, and without traffic until rank 0 comes. */
  int mended = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(&mended, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  for (int done = 0; !done; usleep(10000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  for (int i = 0; i < 100; ++i) count_at((rank + 2) % 4, &window);
  close_counter(&window, rank == 3 ? 201 : 200);
}

/* Every rank reaches every rank by RMA, then by messages, for which Open MPI needs its own sockets, and then by RMA. */
static void all_to_all(void) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int ranks = ranks_in_world();
  const long one = 1;
  struct window window = open_counter();
  for (int i = 0; i < ranks; ++i) MPI_Accumulate(&one, 1, MPI_LONG, i, 0, 1, MPI_LONG, MPI_SUM, window.win);
  MPI_Win_flush_all(window.win);
  for (int i = 1; i < ranks; ++i) {
    int word = 0;
    MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + i) % ranks, 0, (rank + ranks - i) % ranks, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
  }
  for (int i = 0; i < ranks; ++i) count_at((rank + i) % ranks, &window);
  close_counter(&window, 2L * ranks);
}

/* The command ARGUMENT runs beside each rank, before the first window and while it is open. */
static void inspected(void) {
  require(system(argument) == 0, "the first inspection passes");  // NOLINT(cert-env33-c)
  struct window window = open_counter();
  const int next = (rank_in(MPI_COMM_WORLD) + 1) % ranks_in_world();
  for (int i = 0; i < 50; ++i) count_at(next, &window);
  require(system(argument) == 0, "the second inspection passes");  // NOLINT(cert-env33-c)
  count_at(next, &window);
  close_counter(&window, 51);
}

/* Each communicator chooses its btl. */
static void communicators(void) {
  for (int i = 0; i < 3; ++i) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, (rank_in(MPI_COMM_WORLD) + i) % ranks_in_world(), &comm);
    struct window window = open_window(ALLOCATE, comm, 2);
    check_ring(&window);
    close_window(&window);
    MPI_Comm_free(&comm);
  }
}

static const struct program programs[] = {
    {"sleeping_target", sleeping_target}, {"idle_through_outage", idle_through_outage},
    {"all_to_all", all_to_all},           {"inspected", inspected},
    {"communicators", communicators},     {NULL, NULL}};

int main(int argc, char** argv) { return run_named(programs, argc, argv); }
