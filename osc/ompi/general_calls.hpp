// The data calls in full generality, for whatever their fast paths do not take. Each has the signature of Open MPI's
// entry point, so that a fast path can jump here without a stack frame.
#pragma once

#include "osc/message/operation.hpp"
#include "osc/ompi/bridge.h"

// The arguments that go with bridge.h's parameters.
#define ORIGIN origin, origin_count, origin_type
#define RESULT result, result_count, result_type
#define TARGET rank, displacement, target_count, target_type
#define MATCHES_TARGET(name) (name##_type == target_type && name##_count == target_count)

namespace farside::general {

// Whether there is an accelerator, or the checks are strict.
inline bool has_detours = false;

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

// These two throw.
MPI_Request new_request(MPI_Win win);
// Performs the operation with a request.
MPI_Request begin(MPI_Win win, int rank, MPI_Aint displacement, Operation& operation);

}  // namespace farside::general
