/* Open MPI's progress engine, collectives and point-to-point calls. No field of a communicator is read, since their
 * layout changes within a release series. */
#include "ompi_config.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "ompi/communicator/communicator.h"
#include "ompi/mca/pml/pml.h"
#include "ompi/proc/proc.h"
#include "opal/mca/memory/base/base.h"
#include "opal/memoryhooks/memory.h"
#include "opal/runtime/opal_progress.h"
#include "osc/ompi/bridge.h"
#include "osc/ompi/versions.h"

enum { frame_tag = 0 };

void farside_progress(void) { opal_progress(); }

void farside_start_polling(void) {
  opal_progress_register(farside_on_progress);
  farside_watch_teardown();
}

void farside_stop_polling(void) { opal_progress_unregister(farside_on_progress); }

bool farside_is_threaded(void) { return opal_using_threads(); }

static uint64_t as_number(opal_process_name_t name) { return (uint64_t)name.jobid << 32 | name.vpid; }

uint64_t farside_process_name(void) { return as_number(ompi_proc_local()->super.proc_name); }

int farside_job_rank(void) { return (int)ompi_proc_local()->super.proc_name.vpid; }

int farside_rank_on_node(void) { return opal_process_info.my_local_rank; }

/* The launcher removes the job's directory. */
bool farside_is_first_on_host(const char* name) {
  char path[PATH_MAX];
  if (!opal_process_info.job_session_dir) return true;
  snprintf(path, sizeof path, "%s/%s", opal_process_info.job_session_dir, name);
  return mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0 || errno != EEXIST;
}

int farside_group_size(MPI_Group group) { return ompi_group_size(group); }

uint64_t farside_group_member(MPI_Group group, int index) { return as_number(ompi_group_get_proc_name(group, index)); }

/* One for each btl with a registration cache. Open MPI takes each function only once. */
enum { most_listeners = 4 };
static void (*_Atomic unmap_listeners[most_listeners])(void* start, size_t bytes);
static bool has_unmap_hook;

static void on_unmap(void* start, size_t bytes, void* unused, bool from_allocator) {
  (void)unused, (void)from_allocator;
  for (int i = 0; i < most_listeners && unmap_listeners[i]; ++i) unmap_listeners[i](start, bytes);
}

bool farside_watch_unmaps(void (*listener)(void* start, size_t bytes)) {
  const int needed = OPAL_MEMORY_FREE_SUPPORT | OPAL_MEMORY_MUNMAP_SUPPORT;
  if (!has_unmap_hook && (mca_base_framework_open(&opal_memory_base_framework, 0) != OPAL_SUCCESS ||
                          (opal_mem_hooks_support_level() & needed) != needed ||
                          opal_mem_hooks_register_release(on_unmap, NULL) != OPAL_SUCCESS)) {
    return false;
  }
  has_unmap_hook = true;
  for (int i = 0; i < most_listeners; ++i) {
    if (!unmap_listeners[i]) unmap_listeners[i] = listener;
    if (unmap_listeners[i] == listener) return true;
  }
  return false;
}

void farside_forget_unmap_hook(void) { has_unmap_hook = false; }

/* A duplicate would run the user's attribute callbacks. */
int farside_private_comm(MPI_Comm comm, MPI_Comm* copy) { return ompi_comm_split(comm, 0, 0, copy, false); }

void farside_free_comm(MPI_Comm comm) { ompi_comm_free(&comm); }

/* Not the bindings, which refuse to work during MPI_Finalize. */
int farside_send(const void* data, size_t bytes, int rank, MPI_Comm comm, MPI_Request* request) {
  return MCA_PML_CALL(isend(data, bytes, MPI_BYTE, rank, frame_tag, MCA_PML_BASE_SEND_STANDARD, comm, request));
}

int farside_receive(void* data, size_t bytes, MPI_Comm comm, MPI_Request* request) {
  return MCA_PML_CALL(irecv(data, bytes, MPI_BYTE, MPI_ANY_SOURCE, frame_tag, comm, request));
}

bool farside_test(MPI_Request request, size_t* bytes, int* error) {
  if (!REQUEST_COMPLETE(request)) return false;
  opal_atomic_rmb();
  *bytes = request->req_status._ucount;
  *error = request->req_status.MPI_ERROR;
  ompi_request_free(&request);
  return true;
}

void farside_abandon(MPI_Request request) {
  ompi_request_cancel(request);
  ompi_request_free(&request);
}
