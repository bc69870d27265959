// The data calls in full generality, for whatever their fast paths do not take. Each has the signature of the host's
// entry point, so that a fast path can jump here without a stack frame.
#pragma once

#include "osc/host/bridge.h"

namespace farside::general {

int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept;
int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept;
int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) noexcept;
int rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                    MPI_Request* request) noexcept;
int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                 MPI_Win win) noexcept;
int compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Win win) noexcept;

}  // namespace farside::general
