/* An MPI whose handles are integers, as MPICH's are. */
#pragma once

int MPI_Get_accumulate(const void* origin, int origin_count, int origin_type, void* result, int result_count,
                       int result_type, int rank, long displacement, int count, int type, int op, int win);
