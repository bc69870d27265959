// The MPI program behind `farside-run --check`. It says where each rank has loaded Farside from, passes a word round
// the ring of ranks through a window over each kind of memory, and then from each host to each other.

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// Ranks that chose different components would hang in their first window.
static bool all_ranks_loaded_farside(void) {
  Dl_info library;
  const void* component = dlsym(RTLD_DEFAULT, "mca_osc_farside_component");
  bool loaded = component && dladdr(component, &library);
  if (loaded) printf("loaded %s\n", library.dli_fname);
  MPI_Allreduce(MPI_IN_PLACE, &loaded, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
  puts(loaded ? "all ranks loaded it" : "Not every rank has loaded mca_osc_farside.so.");
  return loaded;
}

// Allocates the window's word if `word` is null.
static bool passes_word(int* word) {
  MPI_Win win = MPI_WIN_NULL;
  const int status = word ? MPI_Win_create(word, sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win)
                          : MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&word, &win);
  if (status != MPI_SUCCESS || !word) return false;
  // After an abort, a launcher kills farside-check too, and nobody is told why.
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);

  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int next = (rank + 1) % ranks;
  *word = -1;
  MPI_Win_fence(0, win);
  MPI_Put(&next, 1, MPI_INT, next, 0, 1, MPI_INT, win);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  bool arrived = *word == rank;
  MPI_Win_free(&win);
  if (!arrived) puts("a put delivered the wrong data");
  MPI_Allreduce(MPI_IN_PLACE, &arrived, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
  return arrived;
}

// A host's word is its place in `firsts`. The first failure breaks the window, so only that host is named.
static bool reads_all_hosts(MPI_Comm firsts, MPI_Win win) {
  int hosts = 0;
  MPI_Comm_size(firsts, &hosts);
  char name[MPI_MAX_PROCESSOR_NAME] = "";
  int length = 0;
  MPI_Get_processor_name(name, &length);
  char* names = calloc(hosts, sizeof name);
  if (!names) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  // This also keeps a rank from reading a word that is not yet written.
  MPI_Allgather(name, sizeof name, MPI_CHAR, names, sizeof name, MPI_CHAR, firsts);

  bool all = true;
  for (int host = 0; all && host < hosts; ++host) {
    int word = -1;
    MPI_Get(&word, 1, MPI_INT, host, 0, 1, MPI_INT, win);
    all = MPI_Win_flush(host, win) == MPI_SUCCESS && word == host;
    if (!all) printf("%s cannot reach %s.\n", name, names + host * sizeof name);
  }
  free(names);
  if (all) printf("reached %d other hosts\n", hosts - 1);
  MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_C_BOOL, MPI_LAND, firsts);
  return all;
}

static bool firsts_reach_each_other(MPI_Comm firsts) {
  int* word = NULL;
  MPI_Win win = MPI_WIN_NULL;
  // If there can be no window, the later ones tell why.
  if (MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, firsts, (void*)&word, &win) != MPI_SUCCESS) return true;
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  MPI_Comm_rank(firsts, word);
  MPI_Win_sync(win);
  const bool reached = reads_all_hosts(firsts, win);
  MPI_Win_unlock_all(win);
  // Freeing needs the routes too.
  if (reached) MPI_Win_free(&win);
  return reached;
}

// The first rank of each host tries every other's, since a ring leaves most pairs of hosts untried.
static bool hosts_reach_each_other(int ranks) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  int rank_on_host = 0;
  int ranks_on_host = 0;
  MPI_Comm_rank(host, &rank_on_host);
  MPI_Comm_size(host, &ranks_on_host);
  MPI_Comm_free(&host);
  if (ranks_on_host == ranks) return true;

  MPI_Comm firsts = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_on_host == 0 ? 0 : MPI_UNDEFINED, 0, &firsts);
  bool reached = true;
  if (firsts != MPI_COMM_NULL) {
    reached = firsts_reach_each_other(firsts);
    MPI_Comm_free(&firsts);
  }
  MPI_Allreduce(MPI_IN_PLACE, &reached, 1, MPI_C_BOOL, MPI_LAND, MPI_COMM_WORLD);
  if (!reached) puts("Not all hosts reach each other.");
  return reached;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  // The trace goes to the same pipe, and a job that fails must not lose these lines.
  setlinebuf(stdout);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  printf("job of %d ranks\n", ranks);
  int* from_alloc_mem = NULL;
  int on_stack = 0;
  MPI_Alloc_mem(sizeof *from_alloc_mem, MPI_INFO_NULL, (void*)&from_alloc_mem);
  // farside-check reads the trace of the last three windows in this order.
  if (all_ranks_loaded_farside() && hosts_reach_each_other(ranks) && passes_word(NULL) && passes_word(from_alloc_mem) &&
      passes_word(&on_stack)) {
    puts("all windows work");
  }
  MPI_Free_mem(from_alloc_mem);
  MPI_Finalize();
  // A failure status would bury the reason under mpirun's own report.
  return EXIT_SUCCESS;
}
