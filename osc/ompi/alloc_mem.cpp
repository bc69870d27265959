// The memory behind MPI_Alloc_mem.
#include <algorithm>

#include "common/memory/heap.hpp"
#include "osc/ompi/bridge.h"

using namespace farside;

void* farside_on_alloc_mem(size_t bytes, size_t alignment) {
  // Vector loops are quicker on whole cache lines.
  if (bytes >= kKiB) alignment = std::max(alignment, kCacheLine);
  try {
    return SharedHeap::of_process().allocate("MPI_Alloc_mem", bytes, alignment, SharedHeap::Fill::any);
  } catch (...) {
    return nullptr;  // The host then tries malloc.
  }
}

void farside_on_free_mem(void* memory) { SharedHeap::of_process().free(memory); }
