/* memory_scenarios NAME [ARGUMENT]: what programs expect of memory from MPI_Alloc_mem and the allocating windows. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../system/ring.h"

static const long MIB = 1 << 20;

/* Not inlined, or GCC 12 takes the result for the address of the variable. */
__attribute__((noinline)) static char* alloc_mem(long bytes) {
  char* memory = NULL;
  MPI_Alloc_mem(bytes, MPI_INFO_NULL, (void*)&memory);
  return memory;
}

static struct window open_mib(enum kind kind, long mib) {
  return open_window(kind, MPI_COMM_WORLD, mib * MIB / (long)sizeof(long));
}

static long mib_of(const char* file, const char* key) {
  char line[200];
  long kib = 0;
  FILE* stream = fopen(file, "r");
  while (fgets(line, sizeof line, stream)) {
    if (strncmp(line, key, strlen(key)) == 0) kib = atol(line + strlen(key) + 1);
  }
  fclose(stream);
  return kib / 1024;
}

static long virtual_mib(void) { return mib_of("/proc/self/status", "VmSize"); }
static long huge_mib(void) { return mib_of("/proc/self/smaps_rollup", "ShmemPmdMapped"); }

static long page_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

/* Scratch buffers, as ARMCI-MPI takes one for each scaled accumulate. */
static void churn(void) {
  long before = 0;
  for (int i = 0; i < 200; ++i) {
    if (i == 100) before = page_faults();
    const long bytes = i % 2 ? 12 * MIB : 65536 + random() % (4 * MIB);
    MPI_Free_mem(memset(alloc_mem(bytes), 1, bytes));
  }
  require(page_faults() - before < 10000, "freed pages are used again");
}

/* Under 1 MB stays live. */
static void fragments(void) {
  static void* blocks[1 << 14];
  for (int step = 0; step < 150; ++step) {
    const long bytes = 256 + random() % 8000;
    const long count = 3 * MIB / bytes;
    for (int i = 0; i < count; ++i) blocks[i] = memset(alloc_mem(bytes), 1, bytes);
    for (int i = 1; i < count; ++i) MPI_Free_mem(blocks[i]);
  }
  require(mib_of("/proc/self/status", "RssShmem") < 32, "blocks of other sizes fill the gaps");
}

static void virtual_size(void) {
  struct window window = open_window(ALLOCATE, MPI_COMM_WORLD, 2);
  check_ring(&window);
  if (rank_in(MPI_COMM_WORLD) == 0) printf("%ld\n", virtual_mib());
  close_window(&window);
}

static void freed_windows(void) {
  struct window window = open_window(CREATE_PRIVATE, MPI_COMM_WORLD, 2);
  check_ring(&window);
  close_window(&window);
  const long before = virtual_mib();
  const enum kind kinds[] = {ALLOCATE, ALLOCATE_SHARED, CREATE_SHAREABLE};
  for (int i = 0; i < 3; ++i) {
    char* own = NULL;
    window = (struct window){kinds[i], MPI_COMM_WORLD, MPI_WIN_NULL, NULL, 512 * MIB / (long)sizeof(long)};
    if (kinds[i] == ALLOCATE) MPI_Win_allocate(512 * MIB, 1, MPI_INFO_NULL, window.comm, (void*)&own, &window.win);
    if (kinds[i] == ALLOCATE_SHARED)
      MPI_Win_allocate_shared(512 * MIB, 1, MPI_INFO_NULL, window.comm, (void*)&own, &window.win);
    if (kinds[i] == CREATE_SHAREABLE)
      MPI_Win_create(own = alloc_mem(512 * MIB), 512 * MIB, 1, MPI_INFO_NULL, window.comm, &window.win);
    window.words = (long*)own;
    check_ring(&window);
    require(virtual_mib() > before + 1000, "the neighbour's part is mapped");
    require(mib_of("/proc/self/status", "RssShmem") < 32, "a sparse window stays sparse");
    close_window(&window);
    require(virtual_mib() < before + 256, "a freed window's mappings are gone");
  }
}

static void zero_after_mlock(void) {
  for (long mib = 1; mib <= 32; mib *= 32) {
    for (int round = 0; round < 2; ++round) {
      char* memory = NULL;
      MPI_Win win = MPI_WIN_NULL;
      MPI_Win_allocate(mib * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &win);
      require(memory[MIB / 2] == 0, "a new window is zero");
      require(mlock(memory, MIB) == 0, "the window can be locked");
      memset(memory, 1, mib * MIB);
      MPI_Win_free(&win);
    }
  }
}

/* So that nothing is filled ahead. */
static char* fill_backwards(char* memory, long mib) {
  while (mib > 0) memset(memory + --mib * MIB, 1, MIB);
  return memory;
}

static char* allocate_mib(long mib, MPI_Win* win) {
  char* memory = NULL;
  MPI_Win_allocate(mib * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, win);
  return memory;
}

/* A busy kernel may refuse any one huge page, so half of them are enough. */
static void huge_pages(void) {
  char* block = fill_backwards(alloc_mem(32 * MIB), 32);
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(block, 32 * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  require(huge_mib() >= 16, "a filled block has huge pages once it is in a window");
  require(block[16 * MIB] == 1, "the contents stay");
  MPI_Win_free(&win);

  /* No two of the block, this part and the neighbour's have enough. */
  fill_backwards(allocate_mib(64, &win), 64);
  MPI_Win_fence(0, win);
  MPI_Win_lock_all(0, win);
  const int other = 1 - rank_in(MPI_COMM_WORLD);
  for (; huge_mib() < 32 + 64 + 32; usleep(10000)) {
    for (long mib = 0; mib < 64; ++mib) {
      char byte = 0;
      MPI_Get(&byte, 1, MPI_CHAR, other, mib * MIB, 1, MPI_CHAR, win);
      MPI_Win_flush(other, win);
      require(byte == 1, "the neighbour's contents stay");
    }
  }
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
}

static long touched_mib(char* memory, long mib) {
  static unsigned char pages[1 << 16];
  const long count = mib * MIB / getpagesize();
  require(mincore(memory, mib * MIB, pages) == 0, "the pages can be counted");
  long touched = 0;
  for (long i = 0; i < count; ++i) touched += pages[i] & 1;
  return touched * getpagesize() / MIB;
}

/* On a loaded machine, it may take several fills until Farside's thread sees one. */
static void fill_ahead(void) {
  if (getpagesize() != 4096 || syscall(SYS_move_pages, 0, 0, NULL, NULL, NULL, 0) != 0) {
    printf("needs pages of 4 KiB, and move_pages");
    return;
  }
  for (long touched = 0; touched < 19;) {
    MPI_Win win = MPI_WIN_NULL;
    char* memory = allocate_mib(256, &win);
    const long step = MIB / 8;
    for (long at = 0; at < 16 * MIB; at += step, usleep(100)) memset(memory + at, 1, step);
    for (long mib = 16; mib < 256; ++mib, usleep(100)) memory[mib * MIB] = 1;
    touched = touched_mib(memory, 256);
    require(touched <= 36, "no more is filled ahead than the program has filled");
    for (long at = 0; at < 40 * MIB; at += step)
      require(memory[at] == (at < 16 * MIB || at % MIB == 0), "the contents are the program's");
    MPI_Win_free(&win);
  }
}

static void forked_child(void) {
  const long sizes[] = {8, MIB, 80 * MIB};
  volatile char* blocks[3];
  for (int i = 0; i < 3; ++i) *(blocks[i] = alloc_mem(sizes[i]) + sizes[i] - 1) = 1;
  struct window windows[] = {open_window(ALLOCATE, MPI_COMM_WORLD, 2), open_mib(ALLOCATE, 1),
                             open_window(ALLOCATE_SHARED, MPI_COMM_WORLD, 2), open_mib(ALLOCATE_SHARED, 1)};
  for (int i = 0; i < 4; ++i) windows[i].words[1] = 1;
  int go[2];
  require(pipe(go) == 0, "there is a pipe");
  const pid_t child = fork();
  if (child == 0) {
    char byte = 0;
    int is_right = read(go[0], &byte, 1) == 1;
    for (int i = 0; i < 3; ++i) is_right &= (*blocks[i])++ == 1;
    for (int i = 0; i < 4; ++i) is_right &= ((volatile long*)windows[i].words)[1]++ == 1;
    _exit(!is_right);
  }
  for (int i = 0; i < 3; ++i) *blocks[i] = 5;
  int status = 1;
  require(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child, "the child ends");
  require(status == 0, "the child sees the memory as it was");
  for (int i = 0; i < 3; ++i) require(*blocks[i] == 5, "the child's stores to a block are its own");
  for (int i = 0; i < 4; ++i) {
    require(windows[i].words[1] == (i < 2 ? 1 : 2), "the child shares only shared windows");
    close_window(&windows[i]);
  }
}

/* system() does not copy what fork() must. */
static void spawned_child(void) {
  memset(alloc_mem(64 * MIB), 1, 64 * MIB);
  const long before = mib_of("/proc/self/status", "VmHWM");
  require(system("true") == 0, "the command runs");
  require(mib_of("/proc/self/status", "VmHWM") < before + 16, "nothing is copied");
}

/* Six of each kind, of that many MiB. */
static void many_windows(void) {
  struct window windows[18];
  const enum kind kinds[] = {ALLOCATE, ALLOCATE_SHARED, CREATE_SHAREABLE};
  for (int i = 0; i < 18; ++i) windows[i] = open_mib(kinds[i % 3], atol(argument));
  for (int i = 0; i < 18; ++i) check_ring(&windows[i]);
  for (int i = 0; i < 18; ++i) close_window(&windows[i]);
}

/* Each rank's part fits its `ulimit -v`, and no two do. The argument is their size in MiB. */
static void parts_that_fit_alone(void) {
  const MPI_Aint length = atol(argument) * MIB / (MPI_Aint)sizeof(long);
  for (int i = 0; i < 2; ++i) {
    struct window window = {.kind = ALLOCATE, .comm = MPI_COMM_WORLD, .length = 2};
    MPI_Aint start = 0;
    const long own = 1 + rank_in(MPI_COMM_WORLD);
    const int other = 1 - rank_in(MPI_COMM_WORLD);
    if (i == 0) {
      MPI_Win_allocate(length * (MPI_Aint)sizeof(long), 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&window.words,
                       &window.win);
    } else {
      MPI_Alloc_mem(length * (MPI_Aint)sizeof(long), MPI_INFO_NULL, (void*)&window.words);
      MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.win);
      MPI_Win_attach(window.win, window.words, length * (MPI_Aint)sizeof(long));
      MPI_Get_address(window.words, &start);
      MPI_Sendrecv_replace(&start, 1, MPI_AINT, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_fence(0, window.win);
    MPI_Put(&own, 1, MPI_LONG, other, start, 1, MPI_LONG, window.win);
    MPI_Win_fence(0, window.win);
    require(window.words[0] == 1 + other, "the put lands");
    MPI_Win_free(&window.win);
  }
}

/* Rank 0 asks for that many MiB. */
static void one_large_request(void) {
  const long bytes = rank_in(MPI_COMM_WORLD) == 0 ? atol(argument) * MIB : 8;
  char* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int error = MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&memory, &win);
  printf("window %s\n", error ? "refused" : "made");
  if (!error) MPI_Win_free(&win);

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
  if (MPI_Alloc_mem(bytes, info, (void*)&memory) == MPI_SUCCESS) {
    require((unsigned long)memory % 65536 == 0, "the block is aligned");
    memory[bytes - 1] = 1;
    printf("block made\n");
    MPI_Free_mem(memory);
  }
  MPI_Info_free(&info);
}

int main(int argc, char** argv) {
  static const struct program programs[] = {{"churn", churn},
                                            {"fragments", fragments},
                                            {"virtual_size", virtual_size},
                                            {"freed_windows", freed_windows},
                                            {"zero_after_mlock", zero_after_mlock},
                                            {"huge_pages", huge_pages},
                                            {"fill_ahead", fill_ahead},
                                            {"forked_child", forked_child},
                                            {"spawned_child", spawned_child},
                                            {"many_windows", many_windows},
                                            {"parts_that_fit_alone", parts_that_fit_alone},
                                            {"one_large_request", one_large_request},
                                            {NULL, NULL}};
  return run_named(programs, argc, argv);
}
