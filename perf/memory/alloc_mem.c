/* farside-alloc-mem time THREADS, or resident SIZE_BITS BLOCKS STEPS: MPI_Alloc_mem. Prints "row,value" lines for
 * perf/memory/measure: nanoseconds for a pair of calls, or resident KiB. */
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 4096, LEAST_BITS = 4, MOST_BITS = 26, RUNS = 5 };

struct work {
  int least_bits, most_bits; /* Sizes are spread evenly over the powers of two in between. */
  int live;
  int fills;
  long steps;
  int thread;
  unsigned seed;
  void* blocks[MOST_LIVE];
};

static cpu_set_t cores;

static long next_size(struct work* work) {
  if (work->least_bits == work->most_bits) return 1L << work->least_bits;
  const long least = 1L << (work->least_bits + rand_r(&work->seed) % (work->most_bits - work->least_bits));
  return least + rand_r(&work->seed) % least;
}

static void free_block(struct work* work, int i) {
  if (work->blocks[i]) MPI_Free_mem(work->blocks[i]);
  work->blocks[i] = NULL;
}

/* Replaces random blocks. */
static void* run(void* argument) {
  struct work* work = argument;
  for (long step = 0; step < work->steps; ++step) {
    const int i = work->live > 1 ? rand_r(&work->seed) % work->live : 0;
    const long size = next_size(work);
    free_block(work, i);
    MPI_Alloc_mem(size, MPI_INFO_NULL, &work->blocks[i]);
    if (work->fills) memset(work->blocks[i], 1, size);
  }
  return NULL;
}

/* Each on a core of its own, or two threads would often just take turns. */
static void* run_on_own_core(void* argument) {
  const struct work* work = argument;
  cpu_set_t own;
  CPU_ZERO(&own);
  for (int core = 0, passed = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && passed++ == work->thread) CPU_SET(core, &own);
  }
  sched_setaffinity(0, sizeof own, &own);
  return run(argument);
}

static double seconds_for(struct work* works, int threads, long steps) {
  pthread_t other = 0;
  works[0].steps = works[1].steps = steps;
  const double start = MPI_Wtime();
  sched_setaffinity(0, sizeof cores, &cores);
  if (threads == 2) pthread_create(&other, NULL, run_on_own_core, &works[1]);
  run_on_own_core(&works[0]);
  if (threads == 2) pthread_join(other, NULL);
  return MPI_Wtime() - start;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void time_row(const char* sizes, struct work work, int threads) {
  static struct work works[2];
  works[0] = works[1] = work;
  works[1].seed = works[1].thread = 1;
  long steps = work.least_bits == work.most_bits ? 4 : 512;
  seconds_for(works, threads, steps);
  while (seconds_for(works, threads, steps) < 0.01) steps *= 2;
  /* The median, unless one run is long enough to even out a disturbance. */
  double runs[RUNS];
  int count = 0;
  while (count < RUNS && (count == 0 || runs[0] < 0.1)) runs[count++] = seconds_for(works, threads, steps);
  qsort(runs, count, sizeof *runs, compare);
  const double seconds = runs[count / 2];
  printf("%s%s on %d,%.1f\n", sizes, work.fills ? " filled" : "", threads, seconds * 1e9 / (double)steps);
  for (int i = 0; i < 2 * work.live; ++i) free_block(&works[i % 2], i / 2);
}

static void time_rows(int threads) {
  static const int bits[] = {4, 8, 12, 16, 20, 24, 26};
  static const char* const names[] = {"16 B", "256 B", "4 KiB", "64 KiB", "1 MiB", "16 MiB", "64 MiB"};
  for (int fills = 0; fills < 2; ++fills) {
    /* First, or it would share its core with the collapsing of the long blocks' pages. */
    time_row("mixed to 64 KiB", (struct work){.least_bits = LEAST_BITS, .most_bits = 16, .live = 256, .fills = fills},
             threads);
    for (int i = fills ? 4 : 0; i < 7; ++i)
      time_row(names[i], (struct work){.least_bits = bits[i], .most_bits = bits[i], .live = 1, .fills = fills},
               threads);
    time_row("mixed to 64 MiB",
             (struct work){.least_bits = LEAST_BITS, .most_bits = MOST_BITS, .live = 16, .fills = fills}, threads);
  }
}

static long status_kib(const char* key) {
  char line[200];
  long kib = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, key, strlen(key)) == 0) kib = atol(line + strlen(key) + 1);
  }
  fclose(status);
  return kib;
}

static void resident_rows(int most_bits, int live, long steps) {
  static struct work work;
  work = (struct work){.least_bits = LEAST_BITS, .most_bits = most_bits, .live = live, .fills = 1, .steps = steps};
  run(&work);
  printf("peak,%ld\nat the end,%ld\n", status_kib("VmHWM"), status_kib("VmRSS"));
  for (int i = 0; i < live; ++i) {
    if (i % 16 != 0) free_block(&work, i);
  }
  printf("with one block in 16 left,%ld\n", status_kib("VmRSS"));
}

int main(int argc, char** argv) {
  const int is_timing = argc == 3 && strcmp(argv[1], "time") == 0;
  const int threads = is_timing ? atoi(argv[2]) : 1;
  const int live = argc == 5 && strcmp(argv[1], "resident") == 0 ? atoi(argv[3]) : 0;
  if (is_timing ? threads < 1 || threads > 2 : live < 1 || live > MOST_LIVE || atoi(argv[2]) <= LEAST_BITS) {
    fprintf(stderr, "usage: %s time 1|2\n       %s resident SIZE_BITS BLOCKS STEPS\n", argv[0], argv[0]);
    return 2;
  }
  int level = 0;
  MPI_Init_thread(&argc, &argv, threads == 2 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
  sched_getaffinity(0, sizeof cores, &cores);
  if (is_timing) time_rows(threads);
  if (!is_timing) resident_rows(atoi(argv[2]), live, atol(argv[4]));
  return MPI_Finalize();
}
