#include "common/memory/pool.hpp"

#include <sys/resource.h>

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
// Empty chunks may span this many times the memory that may be idle. Mapping one takes as long as a hundred blocks.
constexpr size_t kAddressesPerIdleByte = 4;

Allocator& allocator_of(Arena::Chunk chunk) { return *reinterpret_cast<Allocator*>(chunk.data()); }

// Takes up to `size` bytes, and sets that to what it got. Newer releases of Boost have another call for it.
void* take_stretch(auto& allocator, size_t& size) {
  void* unused = nullptr;
  if constexpr (requires { allocator.raw_allocation_command(ipc::allocate_new, 0, size, unused); }) {
    return allocator.raw_allocation_command(ipc::allocate_new, kSmallestDiscarded, size, unused);
  } else {
    return allocator.allocation_command(ipc::allocate_new, kSmallestDiscarded, size, unused, 1, 1);
  }
}

// Takes the long free stretches as blocks, since the allocator does not list them. Returns whether there were any.
bool discard_free_stretches(Arena::Chunk chunk) {
  struct Taken {
    Taken* previous;
  };
  Allocator& allocator = allocator_of(chunk);
  Taken* last = nullptr;
  for (;;) {
    size_t size = chunk.size();
    void* stretch = take_stretch(allocator, size);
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
  const bool fits = last_ && last_->size == bytes && (reinterpret_cast<uintptr_t>(last_ + 1) & (alignment - 1)) == 0;
  Prefix* block = fits ? std::exchange(last_, nullptr) : allocate_anew(bytes, std::max(alignment, sizeof(Prefix)));
  live_ += block->footprint();
  most_live_ = std::max(most_live_, live_);
  return reinterpret_cast<std::byte*>(block + 1);
}

[[gnu::noinline]] Pool::Prefix* Pool::allocate_anew(size_t bytes, size_t alignment) {
  release_last();
  for (Chunk& chunk : chunks_) {
    if (alignment + bytes >= chunk.refused) continue;
    if (Prefix* block = allocate_in(chunk, bytes, alignment)) return block;
  }
  return allocate_in(grow(alignment + bytes), bytes, alignment);
}

Pool::Prefix* Pool::allocate_in(Chunk& chunk, size_t bytes, size_t alignment) {
  auto* start = static_cast<std::byte*>(allocator_of(chunk.memory).allocate(alignment + bytes));
  if (!start) {
    chunk.refused = alignment + bytes;
    return nullptr;
  }
  const size_t lead = alignment - (reinterpret_cast<uintptr_t>(start) & (alignment - 1));
  chunk.taken += lead + bytes;
  return new (start + lead - sizeof(Prefix))
      Prefix{&chunk, static_cast<uint32_t>(bytes), static_cast<uint32_t>(lead), static_cast<uint32_t>(use_)};
}

Pool::Chunk& Pool::grow(size_t size) {
  chunks_.remove_if([&](const Chunk& chunk) {
    if (chunk.taken == 0) arena_.give_back(chunk.memory);
    return chunk.taken == 0;
  });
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

void Pool::free(void* memory) noexcept {
  Prefix& block = static_cast<Prefix*>(memory)[-1];
  Pool& pool = block.chunk->pool;
  pool.live_ -= block.footprint();
  pool.release_last();
  pool.last_ = &block;
  // Some way beyond what shed() leaves, so that it is not called again at once.
  if (pool.most_live_ - pool.live_ > pool.most_idle_ + pool.most_idle_ / 32 + pool.live_) pool.shed();
}

void Pool::release_last() noexcept {
  Prefix* block = std::exchange(last_, nullptr);
  if (!block) return;
  Chunk& chunk = *block->chunk;
  chunk.taken -= block->footprint();
  chunk.refused = SIZE_MAX;
  allocator_of(chunk.memory).deallocate(reinterpret_cast<std::byte*>(block + 1) - block->lead);
}

// Under `ulimit -v`, the program may need the addresses.
[[gnu::noinline]] void Pool::shed() noexcept {
  const size_t idle = most_idle_ + live_ / 2;
  keep_at_most(idle, limit_on(RLIMIT_AS) == RLIM_INFINITY ? kAddressesPerIdleByte * idle : idle);
}

// The oldest chunks keep theirs, since they are the first to be used again.
void Pool::keep_at_most(size_t idle_bytes, size_t empty_bytes) noexcept {
  release_last();
  const size_t touched = arena_.touched_bytes();
  const bool is_little_touched = touched < idle_bytes;
  size_t idle = is_little_touched ? touched : 0;
  chunks_.remove_if([&](const Chunk& chunk) {
    const size_t empty = chunk.taken == 0 ? chunk.memory.size() : 0;
    const size_t more = is_little_touched ? 0 : std::max(arena_.touched_bytes(chunk.memory), chunk.taken) - chunk.taken;
    if (empty <= empty_bytes && idle + more < idle_bytes) {
      empty_bytes -= empty;
      idle += more;
      return false;
    }
    if (empty > 0) arena_.give_back(chunk.memory);
    if (empty == 0 && discard_free_stretches(chunk.memory)) arena_.renew(chunk.memory);
    return empty > 0;
  });
  most_live_ = live_ + idle;
}

}  // namespace farside
