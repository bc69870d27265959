// Blocks that share chunks. Boost.Interprocess's best-fit allocator manages each chunk, and this adds and drops them.
#pragma once

#include <array>
#include <cstddef>
#include <list>

#include "common/memory/arena.hpp"

namespace farside {

// Not thread-safe.
class Pool {
 public:
  // Freed memory stays ready for reuse, up to `most_idle` bytes and as much as is live.
  Pool(Arena& arena, Use use, size_t most_idle) : arena_(arena), use_(use), most_idle_(most_idle) {}

  // `bytes` and `alignment` are at most 1 GiB.
  std::byte* allocate(size_t bytes, size_t alignment);
  // For a block of any pool.
  static void free(void* block) noexcept;
  // Gives back all that is idle.
  void trim() noexcept { trim_sparing(nullptr); }

 private:
  struct Chunk {
    Pool& pool;
    Arena::Chunk memory;  // Its allocator lies at its start.
    size_t blocks = 0;
    size_t refused = SIZE_MAX;  // A size that has not fitted, since the last free.
  };
  // What lies before each block.
  struct alignas(16) Prefix {
    Chunk* chunk;
    uint32_t size;
    uint32_t lead;
  };
  // Short blocks of one size that were freed lately, as in malloc's thread cache. The allocator takes twice as long.
  struct Recent {
    size_t count = 0;
    std::array<Prefix*, 7> blocks;
  };

  static void release(Prefix& block) noexcept;
  std::byte* allocate_anew(size_t size, size_t alignment);
  static std::byte* allocate_in(Chunk& chunk, size_t size, size_t alignment);
  Chunk& grow(size_t size);
  void drop_empty_chunks(const Chunk* spared) noexcept;
  void trim_sparing(const Chunk* spared) noexcept;
  void shed() noexcept;

  Arena& arena_;
  Use use_;
  size_t most_idle_;
  std::list<Chunk> chunks_;        // The oldest are tried first, so that the others can empty.
  std::array<Recent, 66> recent_;  // By size, in prefixes.
  size_t live_ = 0;
  size_t most_live_ = 0;  // Since the last trim.
};

}  // namespace farside
