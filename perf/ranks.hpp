// The ranks of a benchmark. The origin keeps the time; in one-way rows it issues operations on the target's memory.
#pragma once

// Only the C interface is linked.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <cstdint>

namespace bench {

constexpr int kOrigin = 0;
constexpr int kTarget = 1;

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

inline bool is_origin() { return own_rank() == kOrigin; }

// The rank so many steps further round the ring of all ranks.
inline int rank_after(int steps) { return (own_rank() + rank_count() + steps) % rank_count(); }

// Collective.
inline bool on_all_ranks(bool condition) {
  int holds = condition ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  return holds != 0;
}

// Collective.
inline std::uint64_t reduce_over_ranks(MPI_Op reduction, std::uint64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, reduction, MPI_COMM_WORLD);
  return value;
}

// Collective.
inline bool ranks_share_a_host() {
  MPI_Comm host = MPI_COMM_NULL;
  int ranks = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &ranks);
  MPI_Comm_free(&host);
  return ranks == rank_count();
}

// Collective: the value that `owner` passed.
template <class Value>
Value value_from(int owner, Value value) {
  MPI_Bcast(&value, sizeof value, MPI_BYTE, owner, MPI_COMM_WORLD);
  return value;
}

}  // namespace bench
