#include "other_mpi.h"

int call_other_mpi(void) { return MPI_Get_accumulate("one", 2, 3, "four", 5, 6, -7, 8L << 40, 9, 10, 11, -12); }
