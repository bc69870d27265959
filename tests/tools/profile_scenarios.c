/* A program for farside-run --profile, on 3 ranks. Rank 0 waits for a lock that rank 2 holds at rank 1, and then gets
 * 1000 words. With an argument, it prints its MPI_T variables. */
#include <mpi.h>
#include <stdio.h>
#include <threads.h>

enum { ROUTES = 4 };

static MPI_T_pvar_session session;

static MPI_T_pvar_handle bind_variable(const char* name, int kind, MPI_Win* win) {
  int index = 0;
  int count = 0;
  MPI_T_pvar_handle handle = NULL;
  if (MPI_T_pvar_get_index(name, kind, &index) != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 1);
  MPI_T_pvar_handle_alloc(session, index, (void*)win, &handle, &count);
  MPI_T_pvar_start(session, handle);
  return handle;
}

static void contend(int rank, MPI_Win win) {
  long word = 0;
  if (rank == 2) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
    MPI_Win_flush(1, win);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    thrd_sleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    MPI_Win_unlock(1, win);
  } else if (rank == 0) {
    MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    for (int i = 0; i < 1000; ++i) {
      MPI_Get(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, win);
      MPI_Win_flush(1, win);
    }
    MPI_Win_unlock(1, win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  int rank = 0;
  long* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  MPI_Win_set_name(win, "a\"\\\n\xc3\xa9");

  if (argc == 1) {
    contend(rank, win);
  } else {
    int provided = 0;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle time = bind_variable("osc_farside_wait_time", MPI_T_PVAR_CLASS_TIMER, &win);
    MPI_T_pvar_handle locks = bind_variable("osc_farside_lock_waits", MPI_T_PVAR_CLASS_COUNTER, &win);
    MPI_Barrier(MPI_COMM_WORLD);
    contend(rank, win);
    double seconds[ROUTES];
    unsigned long long waits[ROUTES];
    MPI_T_pvar_read(session, time, seconds);
    MPI_T_pvar_read(session, locks, waits);
    if (rank == 0) printf("waited %f s and for %llu locks\n", seconds[ROUTES - 1], waits[ROUTES - 1]);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
  }

  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
