/* libfarside.so: each hot MPI call is one jump, at first to whatever would define it without this library. The
 * component points the jumps to its own entries. Nothing here knows any MPI's types, so all others pass through
 * unharmed. */
#include "preload/preload.h"

#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

/* Every argument is an integer or a pointer, which each take a register or a word of the stack. */
#define WORDS_1(type) type a
#define WORDS_2(type) WORDS_1(type), type b
#define WORDS_4(type) WORDS_2(type), type c, type d
#define WORDS_7(type) WORDS_4(type), type e, type f, type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_12(type) WORDS_9(type), type j, type k, type l

struct call {
  volatile farside_function target; /* After an atomic load, GCC would copy the arguments on the stack. */
  farside_function finder;          /* The first target. */
  farside_function own;
  const char* name;
};

struct search {
  int index;
  char path[4096];
};

static int copy_path(struct dl_phdr_info* object, size_t size, void* data) {
  (void)size;
  struct search* search = data;
  return search->index-- == 0 && snprintf(search->path, sizeof search->path, "%s", object->dlpi_name) >= 0;
}

/* An MPI that came with a plug-in, as Python's does, may be outside the global scope. */
static farside_function find_in_plugins(const struct call* call) {
  for (int index = 1;; ++index) {
    struct search search = {.index = index};
    if (!dl_iterate_phdr(copy_path, &search)) return NULL;
    void* object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
    const farside_function found = object ? (farside_function)dlsym(object, call->name) : NULL;
    if (found && found != call->own) return found; /* It stays loaded. */
    if (object) dlclose(object);
  }
}

static farside_function target_of(struct call* call) {
  const farside_function target = call->target;
  if (target != call->finder) return target;
  farside_function next = (farside_function)dlsym(RTLD_NEXT, call->name);
  if (!next) next = find_in_plugins(call);
  if (next) __sync_bool_compare_and_swap(&call->target, target, next);
  return next;
}

static farside_function required_target_of(struct call* call) {
  const farside_function target = target_of(call);
  if (target) return target;
  fprintf(stderr, "libfarside.so: %s is called, but no MPI library is loaded\n", call->name);
  exit(127);
}

#define DEFINE(name, arity)                                                                       \
  static struct call call_##name;                                                                 \
  static int find_##name(WORDS_##arity(uintptr_t)) {                                              \
    return ((__typeof__(&find_##name))required_target_of(&call_##name))(WORDS_##arity());         \
  }                                                                                               \
  EXPORTED int name(WORDS_##arity(uintptr_t)) {                                                   \
    return ((__typeof__(&find_##name))call_##name.target)(WORDS_##arity());                       \
  }                                                                                               \
  static struct call call_##name = {(farside_function)find_##name, (farside_function)find_##name, \
                                    (farside_function)(name), #name};
#define DEFINE_BOTH(name, arity) DEFINE(MPI_##name, arity) DEFINE(PMPI_##name, arity)
FARSIDE_PRELOADED_CALLS(DEFINE_BOTH)

EXPORTED void farside_redirect(const char* name, farside_function from, farside_function to) {
#define LIST_BOTH(name, arity) &call_MPI_##name, &call_PMPI_##name,
  struct call* const calls[] = {FARSIDE_PRELOADED_CALLS(LIST_BOTH) NULL};
  for (struct call* const* call = calls; *call; ++call) {
    if (strcmp((*call)->name, name) == 0 && target_of(*call) == from) (*call)->target = to;
  }
}
