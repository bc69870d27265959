/* libfarside_order.so, which farside-run --strict preloads. It counts the calls that may order two processes, and tells
 * the component of barriers. It defines the PMPI names too, since Fortran's bindings and tools call those. */
#include "osc/tools/order/order.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT struct farside_order farside_order;

/* Each of these calls takes at most 12 integers and pointers. Linux's ABIs pass each in a word, and let a caller pass
 * more than the callee reads. So one signature forwards them all, whatever the MPI. */
#define WORDS void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, void *k, void *l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l
typedef int (*function)(WORDS);

static function next(_Atomic function* known, const char* name) {
  const function earlier = *known;
  if (earlier) return earlier;
  void* found = dlsym(RTLD_NEXT, name);
  /* Python loads MPI outside the global scope. */
  void* library = found ? NULL : dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
  if (library) found = dlsym(library, name);
  if (!found) {
    fprintf(stderr, "farside-run --strict: the program calls %s, which its MPI lacks\n", name);
    abort();
  }
  *known = (function)found;
  return (function)found;
}

static void count(void) { __atomic_fetch_add(&farside_order.calls, 1, __ATOMIC_RELAXED); }

static int counted(function call, WORDS) {
  count();
  const int error = call(ARGUMENTS);
  count();
  return error;
}

/* A tool's MPI_Barrier calls PMPI_Barrier, and the two are one barrier. */
static int barrier(function call, WORDS) {
  static _Thread_local int depth;
  ++depth;
  const int error = call(ARGUMENTS);
  void (*const after)(void*) = __atomic_load_n(&farside_order.after_barrier, __ATOMIC_ACQUIRE);
  if (depth == 1) error == 0 && after ? after(a) : count();
  --depth;
  return error;
}

#define FORWARD(name, way)                      \
  EXPORT int name(WORDS) {                      \
    static _Atomic function known;              \
    return way(next(&known, #name), ARGUMENTS); \
  }
#define COUNT(name) FORWARD(MPI_##name, counted) FORWARD(PMPI_##name, counted)

FORWARD(MPI_Barrier, barrier)
FORWARD(PMPI_Barrier, barrier)
#include "osc/tools/order/calls.def"
