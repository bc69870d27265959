// The MPI program behind `farside-run --check`. It says where each rank has loaded Farside from, and then passes a word
// round the ring of ranks through a window over each kind of memory.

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

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int* from_alloc_mem = NULL;
  int on_stack = 0;
  MPI_Alloc_mem(sizeof *from_alloc_mem, MPI_INFO_NULL, (void*)&from_alloc_mem);
  // farside-check reads the trace of the windows in this order.
  if (all_ranks_loaded_farside() && passes_word(NULL) && passes_word(from_alloc_mem) && passes_word(&on_stack)) {
    puts("all windows work");
  }
  MPI_Free_mem(from_alloc_mem);
  MPI_Finalize();
  // A failure status would bury the reason under mpirun's own report.
  return EXIT_SUCCESS;
}
