#include "common/memory/pool.hpp"

#include <algorithm>
#include <boost/interprocess/mem_algo/rbtree_best_fit.hpp>
#include <boost/interprocess/sync/mutex_family.hpp>

namespace farside {
namespace {

namespace ipc = boost::interprocess;

using Allocator = ipc::rbtree_best_fit<ipc::null_mutex_family, void*>;

constexpr size_t kSmallestChunk = 256 * kKiB;
constexpr size_t kLargestGrowth = 256 * kMiB;
constexpr size_t kSmallestDiscarded = 32 * kKiB;

Allocator& allocator_of(Arena::Chunk chunk) { return *reinterpret_cast<Allocator*>(chunk.data()); }

// Takes the long free stretches as blocks, since the allocator does not list them. Returns whether there were any.
bool discard_free_stretches(Arena::Chunk chunk) {
  struct Taken {
    Taken* previous;
  };
  Allocator& allocator = allocator_of(chunk);
  Taken* last = nullptr;
  for (;;) {
    size_t size = chunk.size();
    char* unused = nullptr;
    char* stretch = allocator.allocation_command(ipc::allocate_new, kSmallestDiscarded, size, unused);
    if (!stretch) break;
    last = new (stretch) Taken{last};
    Arena::discard({reinterpret_cast<std::byte*>(last + 1), size - sizeof(Taken)});
  }
  const bool found_any = last != nullptr;
  while (last) allocator.deallocate(std::exchange(last, last->previous));
  return found_any;
}

}  // namespace

struct alignas(Allocator::Alignment) Pool::Prefix {
  Chunk* chunk;
  uint32_t size;
  uint32_t lead;
};

std::byte* Pool::allocate(size_t bytes, size_t alignment) {
  alignment = std::max(alignment, sizeof(Prefix));
  const size_t size = alignment + bytes;
  for (Chunk& chunk : chunks_) {
    if (size >= chunk.refused) continue;
    if (std::byte* block = allocate_in(chunk, size, alignment)) return block;
  }
  return allocate_in(grow(size), size, alignment);
}

std::byte* Pool::allocate_in(Chunk& chunk, size_t size, size_t alignment) {
  auto* start = static_cast<std::byte*>(allocator_of(chunk.memory).allocate(size));
  if (!start) {
    chunk.refused = size;
    return nullptr;
  }
  const size_t lead = alignment - (reinterpret_cast<uintptr_t>(start) & (alignment - 1));
  new (start + lead - sizeof(Prefix)) Prefix{&chunk, static_cast<uint32_t>(size), static_cast<uint32_t>(lead)};
  ++chunk.blocks;
  live_ += size;
  most_live_ = std::max(most_live_, live_);
  return start + lead;
}

Pool::Chunk& Pool::grow(size_t size) {
  drop_empty_chunks();
  size_t total = 0;
  for (const Chunk& chunk : chunks_) total += chunk.memory.size();
  const size_t bytes = std::max(size + page_size(), std::clamp(total / 2, kSmallestChunk, kLargestGrowth));
  std::list<Chunk> added{{*this, {}}};
  const Arena::Chunk memory = added.front().memory = arena_.take(bytes, 1, use_);
  new (memory.data()) Allocator(memory.size(), 0);
  chunks_.splice(chunks_.end(), added);
  return chunks_.back();
}

void Pool::free(void* block) noexcept {
  const Prefix prefix = static_cast<Prefix*>(block)[-1];
  Chunk& chunk = *prefix.chunk;
  allocator_of(chunk.memory).deallocate(static_cast<std::byte*>(block) - prefix.lead);
  --chunk.blocks;
  chunk.refused = SIZE_MAX;
  Pool& pool = chunk.pool;
  pool.live_ -= prefix.size;
  if (pool.most_live_ - pool.live_ > pool.most_idle_ + pool.live_ / 2) pool.trim();
}

void Pool::trim() noexcept {
  drop_empty_chunks();
  for (const Chunk& chunk : chunks_) {
    if (discard_free_stretches(chunk.memory)) arena_.renew(chunk.memory);
  }
  most_live_ = live_;
}

void Pool::drop_empty_chunks() noexcept {
  chunks_.remove_if([&](const Chunk& chunk) {
    if (chunk.blocks == 0) arena_.give_back(chunk.memory);
    return chunk.blocks == 0;
  });
}

}  // namespace farside
