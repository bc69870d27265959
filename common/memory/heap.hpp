// The allocator for shareable memory: windows, state regions, rings and MPI_Alloc_mem.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <memory_resource>
#include <unordered_map>

#include "common/memory/arena.hpp"
#include "common/spin_lock.hpp"

namespace farside {

class SharedHeap {
 public:
  enum class Fill { any, zero };

  // Made on first use and never destroyed, since users may hold its memory past MPI_Finalize.
  static SharedHeap& of_process();

  const Arena& arena() const { return arena_; }
  // `alignment` is a power of two.
  std::byte* allocate(const char* name, size_t bytes, size_t alignment, Fill fill);
  void free(void* memory);

 private:
  // A standard pool never returns memory, so small blocks come from several, and one that empties is dropped.
  // libstdc++'s crashes if its upstream throws, so each has addresses of its own, and is used while it has room.
  class Pool final : std::pmr::memory_resource {
   public:
    explicit Pool(Arena& arena);
    ~Pool() override;
    bool is_usable_below(size_t most_live_bytes) const;
    std::pmr::memory_resource& blocks() { return blocks_; }

    size_t live_bytes = 0;

   private:
    void* do_allocate(size_t bytes, size_t alignment) override;
    void do_deallocate(void*, size_t, size_t) override {}
    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

    Arena& arena_;
    std::byte* start_;
    size_t room_;
    std::pmr::unsynchronized_pool_resource blocks_;
  };
  using Pools = std::list<Pool>;
  struct Prefix {
    Pools::iterator pool;
    uint32_t size;
    uint32_t lead;
  };

  std::byte* allocate_small(size_t bytes, size_t alignment);

  SpinLock lock_;
  Arena arena_;
  Pools pools_;  // The first is the one in use.
  std::unordered_map<void*, size_t> large_;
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
  std::byte* memory =
      SharedHeap::of_process().allocate(name, bytes, std::max(alignof(T), kCacheLine), SharedHeap::Fill::zero);
  return SharedPtr<T>(new (memory) T);
}

}  // namespace farside
