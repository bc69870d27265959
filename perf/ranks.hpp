// The two ranks of a benchmark: the origin issues operations and keeps the time, the target owns the memory.
#pragma once

// Only the C interface is linked.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

namespace bench {

constexpr int kOrigin = 0;
constexpr int kTarget = 1;

inline bool is_origin() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank == kOrigin;
}

// Collective.
inline bool on_both_ranks(bool condition) {
  int holds = condition ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  return holds != 0;
}

// Collective: the value that `owner` passed.
template <class Value>
Value value_from(int owner, Value value) {
  MPI_Bcast(&value, sizeof value, MPI_BYTE, owner, MPI_COMM_WORLD);
  return value;
}

}  // namespace bench
