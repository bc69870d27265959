/* Prints a result, the error classes of bad calls, and whether Open MPI's binding was on the way of a put. */
#include <dlfcn.h>
#include <execinfo.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static int is_in_binding;

static void look_at_stack(MPI_Win* win, int* error, ...) {  // NOLINT(readability-non-const-parameter)
  (void)win, (void)error;
  void* frames[32];
  is_in_binding = 0;
  for (int i = backtrace(frames, 32) - 1; i >= 0; --i) {
    Dl_info found;
    is_in_binding |= dladdr(frames[i], &found) && found.dli_sname && strstr(found.dli_sname, "MPI_Put") &&
                     strstr(found.dli_fname, "libmpi");
  }
}

static void print_bad_calls(MPI_Win win) {
  long word = 0;
  const MPI_Datatype types[] = {MPI_LONG, MPI_DOUBLE, MPI_BYTE, MPI_C_BOOL, MPI_INTEGER, MPI_DATATYPE_NULL, NULL};
  const MPI_Op ops[] = {MPI_SUM, MPI_LAND, MPI_BXOR, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP, MPI_OP_NULL};
  for (size_t t = 0; t < sizeof types / sizeof(MPI_Datatype); ++t) {
    for (int count = -1; count <= 1; ++count) {
      for (int rank = MPI_PROC_NULL; rank <= 1; ++rank) {
        for (MPI_Aint at = -1; at <= 0; ++at) {
          printf("%d ", MPI_Put(&word, count, types[t], rank, at, count, types[t], win));
          printf("%d ", MPI_Get(&word, count, types[t], rank, at, count, types[t], win));
          printf("%d ", MPI_Compare_and_swap(&word, &word, &word, types[t], rank, at, win));
          for (size_t o = 0; o < sizeof ops / sizeof(MPI_Op); ++o) {
            long before = 0;
            printf("%d ", MPI_Accumulate(&word, count, types[t], rank, at, count, types[t], ops[o], win));
            printf("%d ", MPI_Fetch_and_op(&word, &before, types[t], rank, at, ops[o], win));
            printf("%d ", MPI_Get_accumulate(&word, count, types[t], &before, count, types[t], rank, at, count,
                                             types[t], ops[o], win));
          }
        }
      }
    }
  }
  printf("%d ", MPI_Put(&word, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_WIN_NULL));
  printf("%d\n", MPI_Win_flush(0, MPI_WIN_NULL));
}

int main(int argc, char** argv) {
  long* memory = NULL;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Win_allocate(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_SELF, (void*)&memory, &win);
  MPI_Win_create_errhandler(look_at_stack, &handler);
  MPI_Win_set_errhandler(win, handler);
  MPI_Win_lock_all(0, win);
  for (long i = 1; i <= 100; ++i) {
    MPI_Put(&i, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
    MPI_Win_flush(0, win);
  }
  const int error = MPI_Put(memory, 1, MPI_LONG, 0, 2, 1, MPI_LONG, win);
  const char* way = is_in_binding ? "through the binding" : "past the binding";
  printf("value %ld, %s\n", *memory, error == MPI_ERR_RMA_RANGE ? way : "no range error");
  if (argc > 1) print_bad_calls(win);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Errhandler_free(&handler);
  return MPI_Finalize();
}
