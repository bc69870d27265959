/* Requests for MPI_Rput and its kin. */
#include "ompi_config.h"

#include <stdatomic.h>
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#include "ompi/request/request.h"
#include "osc/ompi/bridge.h"

/* The user may free a request before it is complete, so it has two owners. */
struct request {
  ompi_request_t super;
  atomic_int owners;
};

static void release(ompi_request_t* request) {
  if (atomic_fetch_sub(&((struct request*)request)->owners, 1) > 1) return;
  OMPI_REQUEST_FINI(request)
  OBJ_DESTRUCT(request);
  free(request);
}

static int on_free(ompi_request_t** request) {
  release(*request);
  *request = MPI_REQUEST_NULL;
  return OMPI_SUCCESS;
}

MPI_Request farside_finished_request(void) { return &ompi_request_empty; }

MPI_Request farside_new_request(MPI_Win win) {
  struct request* made = malloc(sizeof *made);
  if (!made) return NULL;
  ompi_request_t* request = &made->super;
  OBJ_CONSTRUCT(request, ompi_request_t);
  OMPI_REQUEST_INIT(request, false)
  atomic_init(&made->owners, 2);
  request->req_state = OMPI_REQUEST_ACTIVE;
  request->req_type = OMPI_REQUEST_WIN;
  request->req_mpi_object.win = win;
  request->req_free = on_free;
  request->req_status = ompi_request_empty.req_status;
  return request;
}

MPI_Win farside_window_of_request(MPI_Request request) { return request->req_mpi_object.win; }

void farside_complete_request(MPI_Request request, int error) {
  request->req_status.MPI_ERROR = error;
#ifdef __SANITIZE_THREAD__
  /* The waiter synchronises in Open MPI, which is not instrumented. It then frees the request, which acquires this. */
  __tsan_release(&((struct request*)request)->owners);
#endif
  ompi_request_complete(request, true);
  release(request);
}
