/* trouble NAME [ARGUMENT]: programs that stall, leak, lose a peer or run short, for the tests of what Farside then
 * says. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "ring.h"

static int own_rank(void) { return rank_in(MPI_COMM_WORLD); }

static void get_word(const struct window* window, int target) {
  static long word;
  MPI_Get(&word, 1, MPI_LONG, target, 0, 1, MPI_LONG, window->win);
}

static void leak(void) {
  void* memory = NULL;
  MPI_Alloc_mem(4321, MPI_INFO_NULL, (void*)&memory);
}

static void read_variable(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const char* name) {
  unsigned long long counts[4];
  require(MPI_T_pvar_read(session, handle, counts) == MPI_SUCCESS, "the variable can be read");
  if (own_rank() == 0) printf("%s %llu %llu %llu %llu\n", name, counts[0], counts[1], counts[2], counts[3]);
}

/* Rank 0 gets 3 words from itself, and 2000 from rank 1, each with a flush. Counting starts inside the epoch. */
static void count(void) {
  enum { VARIABLES = 4 };
  const char* names[VARIABLES] = {"osc_farside_operations", "osc_farside_bytes", "osc_farside_flushes",
                                  "osc_farside_round_trips"};
  struct window window = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, 2);
  MPI_Win_set_name(window.win, "two\nlines");
  MPI_Win_lock_all(0, window.win);
  get_word(&window, own_rank());
  int unused = 0;
  MPI_T_pvar_session session = NULL;
  MPI_T_pvar_handle handles[VARIABLES];
  MPI_T_init_thread(MPI_THREAD_SINGLE, &unused);
  MPI_T_pvar_session_create(&session);
  for (int i = 0; i < VARIABLES; ++i) {
    int index = 0;
    require(MPI_T_pvar_get_index(names[i], MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS, "the variable exists");
    MPI_T_pvar_handle_alloc(session, index, (void*)&window.win, &handles[i], &unused);
    MPI_T_pvar_start(session, handles[i]);
  }
  for (int i = 0; i < 2003 && own_rank() == 0; ++i) {
    get_word(&window, i >= 3);
    MPI_Win_flush(i >= 3, window.win);
  }
  for (int i = 0; i < VARIABLES; ++i) read_variable(session, handles[i], names[i]);
  MPI_T_pvar_session_free(&session);
  MPI_T_finalize();
  MPI_Win_unlock_all(window.win);
  close_window(&window);
}

/* Rank 2 holds rank 1's lock for a while, and later comes late to a fence. */
static void stall(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
  if (own_rank() == 2) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win);
    MPI_Win_flush(1, window.win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank() == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window.win);
    get_word(&window, 1);
  }
  if (own_rank() == 2) sleep(3);
  if (own_rank() != 1) MPI_Win_unlock(1, window.win);
  MPI_Win_fence(0, window.win);
  close_window(&window);
}

/* The job cannot end in an orderly way any more. */
static void report_and_exit(int error) {
  int class = 0;
  MPI_Error_class(error, &class);
  dprintf(STDOUT_FILENO, "rank %d: %s\n", own_rank(), class == MPI_ERR_OTHER ? "MPI_ERR_OTHER" : "something else");
  usleep(200000);
  _exit(0);
}

/* Rank 0 then needs rank 1, in the way that the argument names. */
static int wait_for_rank_one(const struct window* window) {
  if (strcmp(argument, "fence") == 0) return MPI_Win_fence(0, window->win);
  if (strcmp(argument, "free") == 0) return MPI_Win_free(&(MPI_Win){window->win});
  long word = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  int error = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window->win);
  if (!error) error = MPI_Rget(&word, 1, MPI_LONG, 1, 0, 1, MPI_LONG, window->win, &request);
  if (!error && strcmp(argument, "request") == 0) return MPI_Wait(&request, MPI_STATUS_IGNORE);
  return error ? error : MPI_Win_unlock(1, window->win);
}

static struct window open_used_window(void) {
  struct window window = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, 2);
  check_ring(&window);
  for (int i = 0; i < 40; ++i) MPI_Win_fence(0, window.win);
  MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
  return window;
}

static int pid_of_rank_one(void) {
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
  return pid;
}

static void killed_peer(void) {
  const struct window window = open_used_window();
  const int pid = pid_of_rank_one();
  while (own_rank() == 1) pause();
  kill(pid, SIGKILL);
  while (kill(pid, 0) == 0) usleep(1000);
  report_and_exit(wait_for_rank_one(&window));
}

/* Rank 1 crashes while it holds rank 0's accumulate lock, on an operand that cannot be read. */
static void killed_in_accumulate(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, 8);
  MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
  const int pid = pid_of_rank_one();
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
  if (own_rank() == 1) {
    signal(SIGSEGV, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const void* unreadable = mmap(NULL, 64, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Accumulate(unreadable, 8, MPI_LONG, 0, 0, 8, MPI_LONG, MPI_SUM, window.win);
  }
  while (kill(pid, 0) == 0) usleep(1000);
  const long seven = 7;
  MPI_Accumulate(&seven, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window.win);
  MPI_Win_unlock_all(window.win);
  require(window.words[0] == seven, "the accumulate lands");
  report_and_exit(MPI_Win_fence(0, window.win));
}

static void stopped_peer(void) {
  struct window window = open_used_window();
  const int pid = pid_of_rank_one();
  if (own_rank() == 0) {
    kill(pid, SIGSTOP);
    if (fork() == 0) {
      sleep(1);
      _exit(kill(pid, SIGCONT));
    }
    require(wait_for_rank_one(&window) == MPI_SUCCESS, "the epoch ends well");
  }
  close_window(&window);
}

/* Rank 1 stops for good, and rank 0 starts a transfer that is longer than the flow window. Its buffer goes at once. */
static void long_request(void) {
  enum { BYTES = 32 << 20 };
  const struct window window = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, BYTES / sizeof(long));
  MPI_Win_set_errhandler(window.win, MPI_ERRORS_RETURN);
  check_ring(&window);
  const int pid = pid_of_rank_one();
  while (own_rank() == 1) pause();
  kill(pid, SIGSTOP);
  void* buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(MPI_MODE_NOCHECK, window.win);
  if (strcmp(argument, "get") == 0) {
    MPI_Rget(buffer, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, window.win, &request);
  } else {
    MPI_Rput(buffer, BYTES, MPI_BYTE, 1, 0, BYTES, MPI_BYTE, window.win, &request);
  }
  const int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
  munmap(buffer, BYTES);
  kill(pid, SIGCONT);
  for (int i = 0; i < 100; ++i, usleep(1000)) MPI_Win_sync(window.win);
  kill(pid, SIGKILL);
  report_and_exit(error);
}

/* Only for test hosts: rank 0 takes its own host's link down. */
static void cut_link(void) {
  const struct window window = open_used_window();
  char host[8] = "";
  gethostname(host, sizeof host);
  if (own_rank() == 1) {
    sleep(5);
    _exit(0);
  }
  require(strcmp(host, "h1") == 0 && system("ip link set eth0 down") == 0, "the test host's link goes down");
  const int error = wait_for_rank_one(&window);
  require(system("ip link set eth0 up") == 0, "the link comes back");
  report_and_exit(error);
}

/* Rank 1 has as many descriptors left as the argument says. */
static void few_descriptors(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  const struct rlimit usual = limit;
  MPI_Barrier(MPI_COMM_WORLD);
  if (own_rank() == 1) {
    limit.rlim_cur = 256;
    setrlimit(RLIMIT_NOFILE, &limit);
    int last = 0;
    for (int next = 0; next >= 0; next = dup(STDOUT_FILENO)) last = next;
    for (int left = atoi(argument); left > 0; --left) close(last--);
  }
  void* base = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int error = MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&base, &win);
  printf("%s\n", error ? "refused" : "made");
  if (!error) {
    MPI_Win_fence(0, win);
    const int rank = own_rank();
    MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    require(*(int*)base == 1 - rank, "the put lands");
    MPI_Win_free(&win);
  }
  setrlimit(RLIMIT_NOFILE, &usual);
  struct window later = open_used_window();
  close_window(&later);
}

static long count_entries(const char* directory) {
  long entries = 0;
  DIR* listing = opendir(directory);
  while (listing && readdir(listing)) ++entries;
  require(listing && closedir(listing) == 0, "the directory can be listed");
  return entries;
}

static void print_footprint(void) {
  long pages = 0;
  FILE* statm = fopen("/proc/self/statm", "r");
  require(statm && fscanf(statm, "%*d %ld", &pages) == 1 && fclose(statm) == 0, "the resident size can be read");
  if (own_rank() == 0)
    printf("%ld %ld %ld\n", pages, count_entries("/proc/self/map_files"), count_entries("/proc/self/fd"));
}

static void cycles(void) {
  for (long cycle = 0; cycle < 101000; ++cycle) {
    if (cycle == 1000) print_footprint();
    struct window window = open_window((enum kind)(cycle % KINDS), MPI_COMM_WORLD, 2 + cycle % 7 * 500);
    if (cycle % 101 == 0) check_ring(&window);
    close_window(&window);
  }
  print_footprint();
}

static const struct program programs[] = {{"leak", leak},
                                          {"count", count},
                                          {"stall", stall},
                                          {"killed_peer", killed_peer},
                                          {"stopped_peer", stopped_peer},
                                          {"long_request", long_request},
                                          {"cut_link", cut_link},
                                          {"few_descriptors", few_descriptors},
                                          {"killed_in_accumulate", killed_in_accumulate},
                                          {"cycles", cycles},
                                          {NULL, NULL}};

int main(int argc, char** argv) { return run_named(programs, argc, argv); }
