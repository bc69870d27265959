/* sessions NAME: windows in programs that use MPI Sessions. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "ring.h"

static MPI_Session start_session(const char* thread_level) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", thread_level);
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&info);
  return session;
}

static MPI_Comm everybody_in(MPI_Session session) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "farside.sessions", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  return comm;
}

static void give_up(int signal_number) {
  (void)signal_number;
  static const char message[] = "Open MPI has not started\n";
  _exit(write(STDOUT_FILENO, message, sizeof message - 1) > 0 ? 3 : 4);
}

/* Open MPI 5.0.7 now and then hangs when it starts a second time. The alarm tells that from a hang in a window. */
static void one_session(void) {
  signal(SIGALRM, give_up);
  alarm(8);
  MPI_Session session = start_session("MPI_THREAD_SINGLE");
  MPI_Comm comm = everybody_in(session);
  alarm(0);
  check_every_kind(comm);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

static void repeated(void) {
  for (int round = 0; round < 3; ++round) one_session();
}

/* MPI ends only with the last of its users, so the window stays usable. */
static void outlives_world(void) {
  MPI_Init(NULL, NULL);
  MPI_Session session = start_session("MPI_THREAD_SINGLE");
  MPI_Comm comm = everybody_in(session);
  struct window window = open_window(CREATE_PRIVATE, comm, 2);
  check_every_kind(MPI_COMM_WORLD);
  MPI_Finalize();
  check_ring(&window);
  close_window(&window);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

static void unfreed_window(void) {
  MPI_Session session = start_session("MPI_THREAD_SINGLE");
  MPI_Comm comm = everybody_in(session);
  const struct window window = open_window(CREATE_PRIVATE, comm, 2);
  check_ring(&window);
  MPI_Barrier(comm);
  MPI_Session_finalize(&session);
}

enum { THREADS = 4, ADDITIONS = 300 };

static void* add_to_rank_zero(void* window) {
  MPI_Win win = ((struct window*)window)->win;
  const long one = 1;
  for (int i = 0; i < ADDITIONS; ++i) {
    long before = 0;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, 0, 0, MPI_SUM, win);
    MPI_Win_flush(0, win);
  }
  return NULL;
}

static void threads(void) {
  MPI_Session session = start_session("MPI_THREAD_MULTIPLE");
  MPI_Comm comm = everybody_in(session);
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  for (enum kind kind = 0; kind < DYNAMIC; ++kind) {
    struct window window = open_window(kind, comm, 2);
    MPI_Barrier(comm);
    MPI_Win_lock_all(0, window.win);
    pthread_t adders[THREADS];
    for (int i = 0; i < THREADS; ++i) pthread_create(&adders[i], NULL, add_to_rank_zero, &window);
    for (int i = 0; i < THREADS; ++i) pthread_join(adders[i], NULL);
    MPI_Barrier(comm);
    MPI_Win_sync(window.win);
    require(rank_in(comm) != 0 || window.words[0] == (long)ranks * THREADS * ADDITIONS, "no addition is lost");
    MPI_Win_unlock_all(window.win);
    close_window(&window);
  }
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

int main(int argc, char** argv) {
  static const struct program programs[] = {
      {"one_session", one_session},       {"repeated", repeated}, {"outlives_world", outlives_world},
      {"unfreed_window", unfreed_window}, {"threads", threads},   {NULL, NULL}};
  run_named_without_init(programs, argc, argv);
  return 0;
}
