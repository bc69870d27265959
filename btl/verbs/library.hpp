// rdma-core is loaded at run time, so that a machine without it still runs Farside.
#pragma once

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <memory>
#include <string>

#include "btl/rdma/memory.hpp"
#include "common/library.hpp"

// The header wraps these in inline functions that would need the library at link time.
#undef ibv_query_port
#undef ibv_reg_mr

namespace farside::verbs {

// The calls of the data path are missing here, since they are inline and go through the device's own table.
// clang-format off
#define FARSIDE_VERBS_FUNCTIONS(X) \
  X(ibv_get_device_list) X(ibv_free_device_list) X(ibv_query_device) X(ibv_query_port) \
  X(ibv_fork_init) X(ibv_alloc_pd) X(ibv_dealloc_pd) X(ibv_reg_mr) X(ibv_dereg_mr) \
  X(ibv_create_comp_channel) X(ibv_destroy_comp_channel) X(ibv_get_cq_event) X(ibv_ack_cq_events) \
  X(ibv_create_cq) X(ibv_destroy_cq) X(ibv_create_srq) X(ibv_destroy_srq) X(ibv_modify_qp) X(ibv_wc_status_str) \
  X(rdma_create_event_channel) X(rdma_destroy_event_channel) X(rdma_get_cm_event) X(rdma_ack_cm_event) \
  X(rdma_create_id) X(rdma_destroy_id) X(rdma_create_qp) X(rdma_destroy_qp) \
  X(rdma_bind_addr) X(rdma_listen) X(rdma_accept) X(rdma_reject) \
  X(rdma_resolve_addr) X(rdma_resolve_route) X(rdma_connect) X(rdma_disconnect)
// clang-format on

struct Library : LoadedLibrary {
  // On a kernel that does not copy registered pages at a fork, the parent's next store would move them away from the
  // device. ibv_fork_init() fails only if another user of the device has registered memory without it.
  Library() : LoadedLibrary("rdma-core", "librdmacm.so.1") { ibv_fork_init(); }
  FARSIDE_VERBS_FUNCTIONS(FARSIDE_FUNCTION)
};
inline const Library& library() { return loaded<Library>(); }

struct Release {
  void operator()(ibv_pd* domain) const { library().ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { library().ibv_dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const { library().ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const { library().ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const { library().ibv_destroy_srq(queue); }
  void operator()(rdma_event_channel* channel) const { library().rdma_destroy_event_channel(channel); }
  // Also disconnects.
  void operator()(rdma_cm_id* id) const {
    if (id->qp) library().rdma_destroy_qp(id);
    library().rdma_destroy_id(id);
  }
};
template <class Handle>
using Owned = std::unique_ptr<Handle, Release>;

using rdma::explain_errno;

inline void check(int error, const char* action) {
  if (error != 0) fail(Fault::other, "verbs cannot ", action, ": ", explain_errno(error));
}

// For the calls that return -1 and set errno.
inline void check_call(int result, const char* action) { check(result == 0 ? 0 : errno, action); }

// Takes the result of a call that creates something, and throws if it failed.
template <class Handle>
Owned<Handle> own(Handle* handle, const char* action) {
  check_call(handle ? 0 : -1, action);
  return Owned<Handle>(handle);
}

inline void make_nonblocking(int descriptor) {
  check_call(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK), "set up an event channel");
}

}  // namespace farside::verbs
