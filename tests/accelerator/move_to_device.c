/* Preloaded, it hands MPI a program's buffers and windows by their device addresses, so that the whole MPI suite runs
 * on the device. Some stay on the host, so that every mixture comes up. */
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

#include "device_address.h"
#include "osc/ompi/bridge.h"

static bool stays_on_host(void) {
  static _Thread_local unsigned seed;
  if (seed == 0) {
    PMPI_Comm_rank(MPI_COMM_WORLD, (int*)&seed);
    ++seed;
  }
  return rand_r(&seed) % 4 == 0;
}

static void* moved(const void* buffer) { return stays_on_host() ? (void*)buffer : on_device(buffer); }

/* All attached memory is moved, since an origin could not tell which is. */
static MPI_Aint moved_displacement(MPI_Aint displacement, MPI_Win win) {
  int* flavor = NULL;
  int found = 0;
  PMPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, (void*)&flavor, &found);
  return *flavor == MPI_WIN_FLAVOR_DYNAMIC ? (MPI_Aint)((uintptr_t)displacement + DEVICE_OFFSET) : displacement;
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return PMPI_Win_create(moved(base), size, unit, info, comm, win);
}

int MPI_Win_get_attr(MPI_Win win, int key, void* value, int* found) {
  const int error = PMPI_Win_get_attr(win, key, value, found);
  if (key == MPI_WIN_BASE) *(void**)value = on_host(*(void**)value);
  return error;
}

int MPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) { return PMPI_Win_attach(win, on_device(base), size); }

int MPI_Win_detach(MPI_Win win, const void* base) { return PMPI_Win_detach(win, on_device(base)); }

#define MOVED(name) moved(name), name##_count, name##_type
#define MOVED_TARGET rank, moved_displacement(displacement, win), target_count, target_type

int MPI_Put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) { return PMPI_Put(MOVED(origin), MOVED_TARGET, win); }

int MPI_Get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) { return PMPI_Get(MOVED(origin), MOVED_TARGET, win); }

int MPI_Accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  return PMPI_Accumulate(MOVED(origin), MOVED_TARGET, op, win);
}

int MPI_Get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  return PMPI_Get_accumulate(MOVED(origin), MOVED(result), MOVED_TARGET, op, win);
}

int MPI_Rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return PMPI_Rput(MOVED(origin), MOVED_TARGET, win, request);
}

int MPI_Rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return PMPI_Rget(MOVED(origin), MOVED_TARGET, win, request);
}

int MPI_Raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  return PMPI_Raccumulate(MOVED(origin), MOVED_TARGET, op, win, request);
}

int MPI_Rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                        MPI_Request* request) {
  return PMPI_Rget_accumulate(MOVED(origin), MOVED(result), MOVED_TARGET, op, win, request);
}

int MPI_Fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                     MPI_Win win) {
  return PMPI_Fetch_and_op(moved(origin), moved(result), type, rank, moved_displacement(displacement, win), op, win);
}

int MPI_Compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                         MPI_Aint displacement, MPI_Win win) {
  return PMPI_Compare_and_swap(moved(origin), moved(expected), moved(result), type, rank,
                               moved_displacement(displacement, win), win);
}
