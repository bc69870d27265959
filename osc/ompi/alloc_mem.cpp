// The memory behind MPI_Alloc_mem.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "common/memory/heap.hpp"
#include "osc/ompi/bridge.h"

using namespace farside;

namespace {

// Whether valgrind or a sanitizer has replaced malloc, and so can check only the blocks that come from there.
bool is_malloc_watched() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;  // It is Farside that is being checked.
#else
  const auto is_valgrind = [](dl_phdr_info* library, size_t, void*) {
    return std::strstr(library->dlpi_name, "/vgpreload_") ? 1 : 0;
  };
  return dlsym(RTLD_DEFAULT, "__sanitizer_get_allocated_size") || dl_iterate_phdr(is_valgrind, nullptr) != 0;
#endif
}

const bool kIsMallocWatched = is_malloc_watched();
std::atomic<bool> has_ordinary_blocks{false};

// On null, Open MPI calls malloc, and ignores the alignment.
void* allocate_ordinary(size_t bytes, size_t alignment) {
  if (alignment <= alignof(std::max_align_t)) return nullptr;
  has_ordinary_blocks.store(true, std::memory_order_relaxed);
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

bool is_ordinary(void* memory) {
  if (!has_ordinary_blocks.load(std::memory_order_relaxed)) return false;
  const SharedHeap* heap = SharedHeap::if_made();
  return !heap || !heap->contains({RemoteAddress::of(memory), 1});
}

}  // namespace

void* farside_on_alloc_mem(size_t bytes, size_t alignment) {
  if (kIsMallocWatched) return allocate_ordinary(bytes, alignment);
  // Vector loops are quicker on whole cache lines.
  const size_t preferred = bytes >= kKiB ? std::max(alignment, kCacheLine) : alignment;
  try {
    return SharedHeap::of_process().allocate("MPI_Alloc_mem", bytes, preferred, Use::alloc_mem);
  } catch (...) {
    return allocate_ordinary(bytes, alignment);
  }
}

void farside_on_free_mem(void* memory) { is_ordinary(memory) ? free(memory) : SharedHeap::of_process().free(memory); }
