// The allocator for shareable memory: windows, state regions and MPI_Alloc_mem.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "common/memory/arena.hpp"
#include "common/memory/pool.hpp"
#include "common/spin_lock.hpp"

namespace farside {

class SharedHeap {
 public:
  // Made on first use and never destroyed, since users may hold its memory past MPI_Finalize.
  static SharedHeap& of_process();
  // Null before that.
  static SharedHeap* if_made();

  const Arena& arena() const { return arena_; }
  // A forked child no longer knows, and gets true.
  bool contains(AddressRange range) const { return is_forked_ || arena_.directory().find(range); }
  // `alignment` is a power of two. The memory is zero, except for Use::alloc_mem.
  std::byte* allocate(const char* name, size_t bytes, size_t alignment, Use use);
  void free(void* memory);
  // Zeroed pages that are never freed.
  std::byte* allocate_for_messages(size_t bytes);

 private:
  SharedHeap();
  Pool* pool_for(size_t bytes, size_t alignment, Use use);
  std::byte* allocate_for_cache(size_t bytes, size_t alignment);
  std::byte* allocate_anew(size_t bytes, size_t alignment, Use use);
  std::byte* allocate_large(size_t bytes, size_t alignment, Use use);
  std::byte* take_spare(size_t bytes, size_t alignment);
  void release(void* memory);
  void before_fork();
  void after_fork(bool is_child);

  bool is_forked_ = false;
  alignas(kCacheLine) SpinLock lock_;
  Arena arena_;
  Pool alloc_mem_;
  // For the short blocks of further threads, in turn. Blocks that lie apart share no cache lines, and no nodes of the
  // tree in which Open MPI lists them.
  std::array<Pool, 3> for_threads_;
  std::atomic<size_t> threads_{0};
  Pool windows_;
  Pool shared_windows_;
  // Of windows that were freed lately, so that short-lived ones cause no page faults.
  std::vector<Arena::Chunk> spare_;
};

struct FreeShared {
  void operator()(void* memory) const { SharedHeap::of_process().free(memory); }
};
template <class T>
using SharedPtr = std::unique_ptr<T, FreeShared>;

// A T followed by `extra` zeroed bytes, on cache lines of its own.
template <class T>
SharedPtr<T> make_in_shared_memory(const char* name, size_t extra = 0) {
  static_assert(std::is_trivially_destructible_v<T>);
  const size_t bytes = round_up(sizeof(T) + extra, kCacheLine);
  std::byte* memory = SharedHeap::of_process().allocate(name, bytes, std::max(alignof(T), kCacheLine), Use::window);
  return SharedPtr<T>(new (memory) T);
}

}  // namespace farside
