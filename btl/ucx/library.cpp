#include "btl/ucx/library.hpp"

#include "btl/ucx/log.hpp"
#include "common/library.hpp"

namespace farside {
namespace {

UcxLibrary load() {
  const LoadedLibrary library("UCX", "libucp.so.0");
  UcxLibrary functions{};
#define FARSIDE_FIND(name) library.find(#name, functions.name);
  FARSIDE_UCX_FUNCTIONS(FARSIDE_FIND)
#undef FARSIDE_FIND
  return functions;
}

}  // namespace

const UcxLibrary& ucx() {
  static const UcxLibrary functions = load();
  return functions;
}

void check_ucx(ucs_status_t status, const char* action) {
  if (status != UCS_OK)
    fail(Fault::other, "UCX cannot ", action, ": ", ucx().ucs_status_string(status), QuietUcx::detail());
}

}  // namespace farside
