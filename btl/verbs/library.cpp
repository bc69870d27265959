#include "btl/verbs/library.hpp"

#include <fcntl.h>

#include "btl/rdma/nic.hpp"
#include "common/library.hpp"

namespace farside::verbs {
namespace {

Library load() {
  if (!rdma::host_has_verbs_device()) fail(Fault::other, "there is no RDMA device");
  Library functions{};
#define FARSIDE_FIND(name) library.find(#name, functions.name);
  LoadedLibrary library("rdma-core", "libibverbs.so.1");
  FARSIDE_IBVERBS_FUNCTIONS(FARSIDE_FIND)
  library = LoadedLibrary("rdma-core", "librdmacm.so.1");
  FARSIDE_RDMACM_FUNCTIONS(FARSIDE_FIND)
#undef FARSIDE_FIND
  // On a kernel that does not copy registered pages at a fork, the parent's next store would move them away from the
  // device. This fails only if another user of the device has registered memory without it.
  functions.ibv_fork_init();
  return functions;
}

}  // namespace

const Library& library() {
  static const Library functions = load();
  return functions;
}

void Release::operator()(rdma_cm_id* id) const {
  if (id->qp) library().rdma_destroy_qp(id);
  library().rdma_destroy_id(id);
}

void check(int error, const char* action) {
  if (error != 0) fail(Fault::other, "verbs cannot ", action, ": ", explain_errno(error));
}

void make_nonblocking(int descriptor) {
  check_call(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK), "set up an event channel");
}

}  // namespace farside::verbs
