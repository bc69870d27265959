/* Programs for farside-run --strict, on 4 ranks. `faulty` has one bug for each comment "BUG name: report", which marks
 * the lines that the report must name. `valid` has their correct relatives. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WORDS = 16, TARGET = 3 };

static int rank;
static MPI_Win win;
static int* memory;
static const int one = 1;

static void require(int condition, const char* what) {
  if (condition) return;
  fprintf(stderr, "rank %d: it is not so that %s\n", rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

#define PUT(from, target, place) MPI_Put(from, 1, MPI_INT, target, place, 1, MPI_INT, win)
#define GET(into, target, place) MPI_Get(into, 1, MPI_INT, target, place, 1, MPI_INT, win)

static void run(void (*scenario)(void), const char* name) {
  MPI_Win_allocate(WORDS * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  MPI_Win_set_name(win, name);
  for (int i = 0; i < WORDS; ++i) memory[i] = i;
  MPI_Barrier(MPI_COMM_WORLD);
  scenario();
  MPI_Win_free(&win);
}
#define RUN(scenario) run(scenario, #scenario)

static MPI_Group group_of(int first, int count) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  int range[1][3] = {{first, first + count - 1, 1}};
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_range_incl(world, 1, range, &group);
  MPI_Group_free(&world);
  return group;
}

static void open_exposure(int (*call)(MPI_Group, int, MPI_Win), int first, int count) {
  MPI_Group group = group_of(first, count);
  call(group, 0, win);
  MPI_Group_free(&group);
}

/* ---- Faulty ---- */

static void one_origin(void) {
  int value = 0;
  MPI_Win_lock_all(0, win);
  for (int again = 0; again < 3 && rank == 0; ++again) {
    PUT(&one, TARGET, 2); /* BUG one_origin: bytes 8 to 12 of rank 3 */
    MPI_Win_flush_local(TARGET, win);
    GET(&value, TARGET, 2); /* BUG one_origin: missing: MPI_Win_flush or */
    MPI_Win_flush(TARGET, win);
  }
  MPI_Win_unlock_all(win);
}

static void fence(void) {
  const int three[3] = {0};
  const float real = 1;
  MPI_Datatype comb = MPI_DATATYPE_NULL;
  MPI_Type_vector(3, 1, 2, MPI_INT, &comb);
  MPI_Type_commit(&comb);
  MPI_Win_fence(0, win);
  if (rank == 0) MPI_Put(three, 3, MPI_INT, TARGET, 0, 1, comb, win); /* BUG fence: bytes 16 to 20 of rank 3 */
  if (rank == 1) PUT(&one, TARGET, 4);                                /* BUG fence: missing: MPI_Win_fence */
  if (rank == 2) PUT(&one, TARGET, 3);
  if (rank == 0) MPI_Accumulate(&one, 1, MPI_INT, 2, 9, 1, MPI_INT, MPI_SUM, win);      /* BUG types: rank 0 updates */
  if (rank == 1) MPI_Accumulate(&real, 1, MPI_FLOAT, 2, 9, 1, MPI_FLOAT, MPI_SUM, win); /* BUG types: predefined type */
  MPI_Win_fence(0, win);
  MPI_Type_free(&comb);
}

static void exposure(void) {
  int value = 0;
  if (rank == TARGET) {
    open_exposure(MPI_Win_post, 0, 2);
    for (int is_over = 0; !is_over;) MPI_Win_test(win, &is_over);
  } else if (rank < 2) {
    open_exposure(MPI_Win_start, TARGET, 1);
    if (rank == 0) PUT(&one, TARGET, 0);   /* BUG exposure: rank 0 writes */
    if (rank == 1) GET(&value, TARGET, 0); /* BUG exposure: missing: MPI_Win_wait */
    MPI_Win_complete(win);
  }
}

/* Only MPI_Win_free follows. */
static void shared_locks(void) {
  MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
  if (rank == 0) PUT(&one, TARGET, 0); /* BUG shared_locks: missing: an exclusive lock */
  if (rank == 1) PUT(&one, TARGET, 0); /* BUG shared_locks: window "shared_locks" */
  MPI_Win_unlock(TARGET, win);
}

static void barrier_without_flush(void) {
  int value = 0;
  MPI_Win_lock_all(0, win);
  if (rank == 0) PUT(&one, TARGET, 0); /* BUG no_flush: rank 0 writes */
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) GET(&value, TARGET, 0); /* BUG no_flush: rank 1 reads */
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void late_message(void) {
  int value = 0;
  MPI_Win_lock_all(0, win);
  if (rank == 0) {
    PUT(&one, TARGET, 0); /* BUG late_message: rank 0 writes */
    MPI_Win_flush(TARGET, win);
    MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else if (rank == 1) {
    GET(&value, TARGET, 0); /* BUG late_message: rank 1 reads */
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void buffers(void) {
  if (rank != 0) return;
  int value = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(0, win);
  GET(&value, 1, 0); /* BUG overlap: overlapping buffers */
  GET(&value, 2, 0); /* BUG overlap: missing: MPI_Win_flush_local */
  MPI_Win_flush_all(win);

  MPI_Fetch_and_op(&value, &value, MPI_INT, 1, 0, MPI_SUM, win); /* BUG same_buffer: apart from the origin */
  MPI_Win_flush_all(win);

  PUT(&value, 1, 1); /* BUG changed: an origin buffer is changed */
  ++value;
  MPI_Win_flush_local(1, win); /* BUG changed: rank 0 completes */

  MPI_Rput(&value, 1, MPI_INT, 1, 2, 1, MPI_INT, win, &request); /* BUG changed_before_wait: an origin buffer */
  ++value;
  MPI_Wait(&request, MPI_STATUS_IGNORE); /* BUG changed_before_wait: a wait or test */  // NOLINT(*MPI-Checker)
  MPI_Win_unlock_all(win);
}

static void unmapped(void) {
  enum { BYTES = 1 << 16 };
  void* base = NULL;
  MPI_Win large = MPI_WIN_NULL;
  MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &large);
  void* from = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Win_lock_all(0, large);
  MPI_Put(from, BYTES, MPI_BYTE, 0, 0, BYTES, MPI_BYTE, large); /* BUG unmapped: changed or freed */
  munmap(from, BYTES);
  MPI_Win_unlock_all(large);
  MPI_Win_free(&large);
}

/* ---- Valid ---- */

/* AddressSanitizer would rightly object. */
__attribute__((no_sanitize_address)) static int peek(const int* value) { return *value; }

static void delivery(void) {
  int value = 0;
  int is_done = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(0, win);
  GET(&value, TARGET, 5);
  MPI_Win_flush(0, win);
  require(peek(&value) == (int)0xfffafffa, "a result holds the pattern until its own target is flushed");
  MPI_Win_flush_local(TARGET, win);
  require(value == 5, "a flush delivers");

  MPI_Rget(&value, 1, MPI_INT, TARGET, 6, 1, MPI_INT, win, &request);
  require(peek(&value) == (int)0xfffafffa, "a result holds the pattern until its request is tested");
  while (!is_done) MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE);
  require(value == 6, "a request delivers");
  MPI_Request_free(&request);

  value = -1;
  MPI_Compare_and_swap(&one, &value, &value, MPI_INT, TARGET, 7, win);
  MPI_Win_unlock_all(win);
  require(value == 7, "the value to compare with may lie in the result");
}

static void put_and_flush(void) {
  PUT(&one, TARGET, 0);
  MPI_Win_flush(TARGET, win);
}

/* Rank 0 and then rank 1 write to one place, with `tell` and `hear` between them. */
static void in_order(void (*tell)(void), void (*hear)(void)) {
  MPI_Win_lock_all(0, win);
  if (rank == 0) put_and_flush(), tell();
  if (rank == 1) hear(), put_and_flush();
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void send_message(void) { PMPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD); }
static void receive_message(void) { PMPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
static void put_flag(void) { PUT(&memory[WORDS - 1], 1, 0); }
static void poll_memory(void) {
  while (*(volatile int*)memory == 0) continue;
}
static void store_flag(void) { __atomic_store_n(&memory[1], 0, __ATOMIC_RELEASE); }
static void poll_atomically(void) {
  for (int flag = 1; flag != 0; MPI_Win_flush(0, win)) MPI_Fetch_and_op(NULL, &flag, MPI_INT, 0, 1, MPI_NO_OP, win);
}

static void signals(void) {
  in_order(send_message, receive_message);
  in_order(put_flag, poll_memory);
  in_order(store_flag, poll_atomically);
}

static void collectives(void) {
  MPI_Win_lock_all(0, win);
  for (int turn = 0; turn < 4; ++turn) {
    int sum = 0;
    if (rank == turn) put_and_flush();
    turn % 2 ? MPI_Barrier(MPI_COMM_WORLD) : MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Win_unlock_all(win);
}

/* The lock of rank 2 guards the memory of the target. */
static void exclusive_locks(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
  PUT(&one, 2, 0);
  MPI_Win_flush(2, win);
  MPI_Win_unlock(2, win);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank > 1) return;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 2, 0, win);
  MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, win);
  PUT(&one, TARGET, 0);
  MPI_Win_unlock(TARGET, win);
  MPI_Win_unlock(2, win);
}

static void exposures_in_turn(void) {
  for (int origin = 0; origin < 2; ++origin) {
    if (rank == TARGET) open_exposure(MPI_Win_post, origin, 1), MPI_Win_wait(win);
    if (rank == origin) open_exposure(MPI_Win_start, TARGET, 1), PUT(&one, TARGET, 0), MPI_Win_complete(win);
  }
}

/* ---- Others ---- */

static void endless_epoch(void) {
  MPI_Win_lock_all(0, win);
  for (int i = 0; i < 300000 && rank == 0; ++i) {
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_flush_local(0, win);
  }
  MPI_Win_unlock_all(win);
}

static void slip(void) { MPI_Win_lock_all(0, win); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (strcmp(argv[1], "faulty") == 0) {
    RUN(one_origin), RUN(fence), RUN(exposure), RUN(shared_locks), RUN(barrier_without_flush);
    RUN(late_message), RUN(buffers);
    if (rank == 0) unmapped();
  } else if (strcmp(argv[1], "valid") == 0) {
    RUN(delivery), RUN(signals), RUN(collectives), RUN(exclusive_locks), RUN(exposures_in_turn);
  } else if (strcmp(argv[1], "endless") == 0) {
    RUN(endless_epoch);
  } else {
    RUN(slip);
  }
  MPI_Finalize();
  return 0;
}
