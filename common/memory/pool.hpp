// Blocks that share chunks. Boost.Interprocess's best-fit allocator manages each chunk, and this adds and drops them.
#pragma once

#include <cstddef>
#include <list>

#include "common/memory/arena.hpp"

namespace farside {

// Not thread-safe.
class Pool {
 public:
  // Freed memory stays ready for reuse, up to `most_idle` bytes and as much as is live.
  Pool(Arena& arena, Use use, size_t most_idle) : arena_(arena), use_(use), most_idle_(most_idle) {}

  // `bytes` and `alignment` are at most 512 MiB.
  std::byte* allocate(size_t bytes, size_t alignment);
  // These are for a block of any pool. The first two are thread-safe.
  static Use use_of(const void* memory) { return static_cast<Use>(static_cast<const Prefix*>(memory)[-1].use); }
  static size_t size_of(const void* memory) { return static_cast<const Prefix*>(memory)[-1].size; }
  static void free(void* memory) noexcept;
  // Gives back all that is idle.
  void trim() noexcept { keep_at_most(0, 0); }

 private:
  struct Chunk {
    Pool& pool;
    Arena::Chunk memory;        // Its allocator lies at its start.
    size_t taken = 0;           // The footprints of its blocks.
    size_t refused = SIZE_MAX;  // A size that has not fitted, since the last free.
  };
  // What lies before each block.
  struct alignas(16) Prefix {
    size_t footprint() const { return size_t{lead} + size; }

    Chunk* chunk;
    uint32_t size;
    uint32_t lead : 30;
    uint32_t use : 2;
  };

  void release_last() noexcept;
  Prefix* allocate_anew(size_t bytes, size_t alignment);
  Prefix* allocate_in(Chunk& chunk, size_t bytes, size_t alignment);
  Chunk& grow(size_t size);
  void shed() noexcept;
  void keep_at_most(size_t idle_bytes, size_t empty_bytes) noexcept;

  Arena& arena_;
  Use use_;
  size_t most_idle_;
  std::list<Chunk> chunks_;  // The oldest are tried first, so that the others can empty.
  Prefix* last_ = nullptr;   // The block freed last, since a scratch buffer is often taken again at once.
  size_t live_ = 0;
  size_t most_live_ = 0;  // With what is idle.
};

}  // namespace farside
