// Small calls with one predefined type on all sides, which need no layouts. All else goes on to general_calls.hpp,
// whose signatures these have.
#pragma once

#include "osc/ompi/bridge.h"

namespace farside::small {

int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept;
int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept;
int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                 MPI_Win win) noexcept;
int compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Win win) noexcept;

}  // namespace farside::small
