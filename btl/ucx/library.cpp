#include "btl/ucx/library.hpp"

#include <array>
#include <csignal>

#include "common/library.hpp"

namespace farside {
namespace {

// Loading UCX installs handlers for these, over the application's.
constexpr std::array kSignalsThatUcxTakes{SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};

LoadedLibrary open_library() {
  std::array<struct sigaction, kSignalsThatUcxTakes.size()> handlers{};
  for (size_t i = 0; i < handlers.size(); ++i) sigaction(kSignalsThatUcxTakes[i], nullptr, &handlers[i]);
  const LoadedLibrary library("UCX", "libucp.so.0");
  for (size_t i = 0; i < handlers.size(); ++i) sigaction(kSignalsThatUcxTakes[i], &handlers[i], nullptr);
  return library;
}

UcxLibrary load() {
  const LoadedLibrary library = open_library();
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
  if (status != UCS_OK) fail(Fault::other, "UCX cannot ", action, ": ", ucx().ucs_status_string(status));
}

}  // namespace farside
