#include "btl/ucx/library.hpp"

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "common/error.hpp"

namespace farside {
namespace {

// Loading UCX installs handlers for these, over the application's.
constexpr std::array kSignalsThatUcxTakes{SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};

void* open_library() {
  std::array<struct sigaction, kSignalsThatUcxTakes.size()> handlers{};
  for (size_t i = 0; i < handlers.size(); ++i) sigaction(kSignalsThatUcxTakes[i], nullptr, &handlers[i]);
  void* library = dlopen("libucp.so.0", RTLD_NOW | RTLD_NODELETE);
  for (size_t i = 0; i < handlers.size(); ++i) sigaction(kSignalsThatUcxTakes[i], &handlers[i], nullptr);
  if (!library) fail(Fault::other, "cannot load UCX: ", dlerror());
  return library;
}

UcxLibrary load() {
  void* library = open_library();
  const auto find = [&](const char* name) {
    void* function = dlsym(library, name);
    if (!function) fail(Fault::other, "UCX is too old: it lacks ", name);
    return function;
  };
  UcxLibrary functions{};
#define FARSIDE_FIND(name) functions.name = reinterpret_cast<decltype(functions.name)>(find(#name));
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
  if (status != UCS_OK) fail(Fault::other, "UCX cannot ", action, ": ", ucx().ucs_status_string(status));
}

}  // namespace farside
