#include "common/memory/pool.hpp"

#include <algorithm>
#include <bit>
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

std::byte* Pool::allocate(size_t bytes, size_t alignment) {
  static_assert(Allocator::Alignment >= sizeof(Prefix));
  alignment = std::max(alignment, sizeof(Prefix));
  const size_t size = alignment + round_up(bytes, sizeof(Prefix));
  const size_t bin = size / sizeof(Prefix);
  const bool is_at_hand = alignment == sizeof(Prefix) && bin < recent_.size() && recent_[bin].count > 0;
  std::byte* block = is_at_hand ? reinterpret_cast<std::byte*>(recent_[bin].blocks[--recent_[bin].count] + 1)
                                : allocate_anew(size, alignment);
  live_ += size;
  most_live_ = std::max(most_live_, live_);
  return block;
}

[[gnu::noinline]] std::byte* Pool::allocate_anew(size_t size, size_t alignment) {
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
  return start + lead;
}

Pool::Chunk& Pool::grow(size_t size) {
  drop_empty_chunks(nullptr);
  size_t total = 0;
  for (const Chunk& chunk : chunks_) total += chunk.memory.size();
  // With room for any other block of about this size, once this one is freed.
  const size_t roomy = std::max(std::bit_ceil(size - std::min(size, page_size())), size) + 2 * page_size();
  const size_t bytes = std::max(roomy, std::clamp(total / 2, kSmallestChunk, kLargestGrowth));
  std::list<Chunk> added{{*this, {}}};
  const Arena::Chunk memory = added.front().memory = arena_.take(bytes, 1, use_);
  new (memory.data()) Allocator(memory.size(), 0);
  chunks_.splice(chunks_.end(), added);
  return chunks_.back();
}

void Pool::free(void* block) noexcept {
  Prefix& prefix = static_cast<Prefix*>(block)[-1];
  Pool& pool = prefix.chunk->pool;
  pool.live_ -= prefix.size;
  const size_t bin = prefix.size / sizeof(Prefix);
  Recent* recent = pool.use_ == Use::alloc_mem && bin < pool.recent_.size() ? &pool.recent_[bin] : nullptr;
  if (recent && prefix.lead == sizeof(Prefix) && recent->count < recent->blocks.size()) {
    recent->blocks[recent->count++] = &prefix;
  } else {
    release(prefix);
  }
  if (pool.most_live_ - pool.live_ > pool.most_idle_ + pool.live_) pool.shed();
}

[[gnu::noinline]] void Pool::release(Prefix& block) noexcept {
  Chunk& chunk = *block.chunk;
  allocator_of(chunk.memory).deallocate(reinterpret_cast<std::byte*>(&block + 1) - block.lead);
  --chunk.blocks;
  chunk.refused = SIZE_MAX;
}

// Keeps the largest empty chunk that may be idle, since whatever has emptied it is likely to come again.
[[gnu::noinline]] void Pool::shed() noexcept {
  const Chunk* spared = nullptr;
  for (const Chunk& chunk : chunks_) {
    const size_t size = chunk.memory.size();
    if (chunk.blocks == 0 && size < most_idle_ && (!spared || size > spared->memory.size())) spared = &chunk;
  }
  trim_sparing(spared);
}

void Pool::trim_sparing(const Chunk* spared) noexcept {
  for (Recent& recent : recent_) {
    while (recent.count > 0) release(*recent.blocks[--recent.count]);
  }
  drop_empty_chunks(spared);
  for (const Chunk& chunk : chunks_) {
    if (&chunk != spared && discard_free_stretches(chunk.memory)) arena_.renew(chunk.memory);
  }
  most_live_ = live_ + (spared ? spared->memory.size() : 0);
}

void Pool::drop_empty_chunks(const Chunk* spared) noexcept {
  chunks_.remove_if([&](const Chunk& chunk) {
    const bool goes = chunk.blocks == 0 && &chunk != spared;
    if (goes) arena_.give_back(chunk.memory);
    return goes;
  });
}

}  // namespace farside
