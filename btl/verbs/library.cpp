#include "btl/verbs/library.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include "common/address.hpp"
#include "common/library.hpp"

namespace farside::verbs {
namespace {

Library load() {
  Library functions{};
#define FARSIDE_FIND(name) library.find(#name, functions.name);
  LoadedLibrary library("rdma-core", "libibverbs.so.1");
  FARSIDE_IBVERBS_FUNCTIONS(FARSIDE_FIND)
  library = LoadedLibrary("rdma-core", "librdmacm.so.1");
  FARSIDE_RDMACM_FUNCTIONS(FARSIDE_FIND)
#undef FARSIDE_FIND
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

std::string explain_errno(int error) {
  std::string reason = std::generic_category().message(error);
  rlimit limit{};
  // A limit of zero gives EPERM.
  if ((error == ENOMEM || error == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    reason += text(" (RLIMIT_MEMLOCK is ", limit.rlim_cur / kKiB, " KiB; raise it with ulimit -l)");
  return reason;
}

void check(int error, const char* action) {
  if (error != 0) fail(Fault::other, "verbs cannot ", action, ": ", explain_errno(error));
}

void make_nonblocking(int descriptor) {
  check_call(fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK), "set up an event channel");
}

}  // namespace farside::verbs
