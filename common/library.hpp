// A library that is loaded at run time, and stays.
#pragma once

#include <dlfcn.h>

#include <array>
#include <csignal>

#include "common/error.hpp"

namespace farside {

// A member of a LoadedLibrary, which points to the function of that name in it or in a library that it needs.
#define FARSIDE_FUNCTION(name) \
  decltype(&::name) name = find<decltype(::name)>(#name);  // NOLINT(bugprone-macro-parentheses)

class LoadedLibrary {
 public:
  LoadedLibrary(const char* title, const char* file) : title_(title), handle_(open_keeping_signals(file)) {
    if (!handle_) fail(Fault::other, "cannot load ", title, ": ", dlerror());
  }

 protected:
  template <class Function>
  Function* find(const char* name) const {
    if (void* function = dlsym(handle_, name)) return reinterpret_cast<Function*>(function);
    fail(Fault::other, title_, " is too old: it lacks ", name);
  }

 private:
  // Loading UCX, or the PSM libraries that libfabric needs, installs handlers over the application's.
  static void* open_keeping_signals(const char* file) {
    constexpr std::array kTaken{SIGHUP, SIGINT, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGTERM};
    std::array<struct sigaction, kTaken.size()> handlers{};
    for (size_t i = 0; i < kTaken.size(); ++i) sigaction(kTaken[i], nullptr, &handlers[i]);
    void* handle = dlopen(file, RTLD_NOW | RTLD_NODELETE);
    for (size_t i = 0; i < kTaken.size(); ++i) sigaction(kTaken[i], &handlers[i], nullptr);
    return handle;
  }

  const char* title_;
  void* handle_;
};

// Throws if the library is missing or too old.
template <class Library>
const Library& loaded() {
  static const Library library;
  return library;
}

}  // namespace farside
