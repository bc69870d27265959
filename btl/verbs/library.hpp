// rdma-core is loaded at run time, so that a machine without it still runs Farside.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <cerrno>
#include <memory>
#include <string>

#include "btl/rdma/memory.hpp"

// The header wraps these in inline functions that would need the library at link time.
#undef ibv_query_port
#undef ibv_reg_mr

namespace farside::verbs {

// The calls of the data path are missing here, since they are inline and go through the device's own table.
// clang-format off
#define FARSIDE_IBVERBS_FUNCTIONS(X) \
  X(ibv_get_device_list) X(ibv_free_device_list) X(ibv_query_device) X(ibv_query_port) \
  X(ibv_fork_init) X(ibv_alloc_pd) X(ibv_dealloc_pd) X(ibv_reg_mr) X(ibv_dereg_mr) \
  X(ibv_create_comp_channel) X(ibv_destroy_comp_channel) X(ibv_get_cq_event) X(ibv_ack_cq_events) \
  X(ibv_create_cq) X(ibv_destroy_cq) X(ibv_create_srq) X(ibv_destroy_srq) X(ibv_modify_qp) X(ibv_wc_status_str)
#define FARSIDE_RDMACM_FUNCTIONS(X) \
  X(rdma_create_event_channel) X(rdma_destroy_event_channel) X(rdma_get_cm_event) X(rdma_ack_cm_event) \
  X(rdma_create_id) X(rdma_destroy_id) X(rdma_create_qp) X(rdma_destroy_qp) \
  X(rdma_bind_addr) X(rdma_listen) X(rdma_accept) X(rdma_reject) \
  X(rdma_resolve_addr) X(rdma_resolve_route) X(rdma_connect) X(rdma_disconnect)
// clang-format on

struct Library {
#define FARSIDE_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  FARSIDE_IBVERBS_FUNCTIONS(FARSIDE_DECLARE)
  FARSIDE_RDMACM_FUNCTIONS(FARSIDE_DECLARE)
#undef FARSIDE_DECLARE
};

// Throws if there is no device, or a library is missing or too old.
const Library& library();

struct Release {
  void operator()(ibv_pd* domain) const { library().ibv_dealloc_pd(domain); }
  void operator()(ibv_mr* region) const { library().ibv_dereg_mr(region); }
  void operator()(ibv_comp_channel* channel) const { library().ibv_destroy_comp_channel(channel); }
  void operator()(ibv_cq* queue) const { library().ibv_destroy_cq(queue); }
  void operator()(ibv_srq* queue) const { library().ibv_destroy_srq(queue); }
  void operator()(rdma_event_channel* channel) const { library().rdma_destroy_event_channel(channel); }
  // Also disconnects.
  void operator()(rdma_cm_id* id) const;
};
template <class Handle>
using Owned = std::unique_ptr<Handle, Release>;

using rdma::explain_errno;

// Throws unless `error` is zero.
void check(int error, const char* action);

// For the calls that return -1 and set errno.
inline void check_call(int result, const char* action) { check(result == 0 ? 0 : errno, action); }

// Takes the result of a call that creates something, and throws if it failed.
template <class Handle>
Owned<Handle> own(Handle* handle, const char* action) {
  check_call(handle ? 0 : -1, action);
  return Owned<Handle>(handle);
}

void make_nonblocking(int descriptor);

}  // namespace farside::verbs
