/* Gives strict_libfabric.cpp to whoever loads libfabric at run time. An Open MPI that links libfabric keeps the real
 * one. */
#include <dlfcn.h>
#include <string.h>

void* dlopen(const char* file, int mode) {
  /* Not dlsym, for which failing_steps has a stand-in. */
  void* (*real)(const char*, int) = (void* (*)(const char*, int))dlvsym(RTLD_NEXT, "dlopen", "GLIBC_2.34");
  return real(file && strcmp(file, "libfabric.so.1") == 0 ? FARSIDE_STRICT_LIBFABRIC : file, mode);
}
