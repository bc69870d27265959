/* Preloaded, it makes Open MPI pass for one whose windows have a further field. */
#include <stddef.h>

/* The end of opal_class_t is the same in all releases. */
extern struct {
  const char* name;
  void* parent;
  void* construct;
  void* destruct;
  int initialized;
  int depth;
  void* constructors;
  void* destructors;
  size_t size;
} ompi_win_t_class;

__attribute__((constructor)) static void grow_windows(void) { ompi_win_t_class.size += sizeof(void*); }
