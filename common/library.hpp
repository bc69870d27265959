// A library that is loaded at run time, and stays.
#pragma once

#include <dlfcn.h>

#include "common/error.hpp"

namespace farside {

class LoadedLibrary {
 public:
  LoadedLibrary(const char* title, const char* file) : title_(title), handle_(dlopen(file, RTLD_NOW | RTLD_NODELETE)) {
    if (!handle_) fail(Fault::other, "cannot load ", title, ": ", dlerror());
  }

  template <class Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (!function) fail(Fault::other, title_, " is too old: it lacks ", name);
  }

 private:
  const char* title_;
  void* handle_;
};

}  // namespace farside
