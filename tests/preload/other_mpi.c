#include "other_mpi.h"

#include <stdio.h>

int MPI_Get_accumulate(const void* origin, int origin_count, int origin_type, void* result, int result_count,
                       int result_type, int rank, long displacement, int count, int type, int op, int win) {
  printf("%s %d %d %s %d %d %d %ld %d %d %d %d\n", (const char*)origin, origin_count, origin_type, (char*)result,
         result_count, result_type, rank, displacement, count, type, op, win);
  return 13;
}
