#include "common/memory/heap.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "common/ledger.hpp"

namespace farside {
namespace {

constexpr size_t kLargestSmall = 16 * kKiB;
constexpr size_t kBlocksPerChunk = 64;
constexpr size_t kFullPool = 4 * kMiB;
constexpr size_t kPoolExtent = 10 * kMiB;

}  // namespace

SharedHeap& SharedHeap::of_process() {
  static SharedHeap* const heap = [] {
    auto* made = new SharedHeap;
    pthread_atfork([] { of_process().lock_.lock(); }, [] { of_process().lock_.unlock(); },
                   [] {
                     of_process().arena_.make_private();
                     of_process().lock_.unlock();
                   });
    return made;
  }();
  return *heap;
}

SharedHeap::Pool::Pool(Arena& arena)
    : arena_(arena),
      start_(arena.take(kPoolExtent, 1).start),
      room_(kPoolExtent),
      blocks_({.max_blocks_per_chunk = kBlocksPerChunk, .largest_required_pool_block = kLargestSmall}, this) {}

SharedHeap::Pool::~Pool() {
  blocks_.release();
  arena_.give_back(start_, kPoolExtent);
}

// With room for a chunk of the largest blocks, and as much again for the list of chunks.
bool SharedHeap::Pool::is_usable_below(size_t most_live_bytes) const {
  return live_bytes < most_live_bytes && room_ >= 2 * kBlocksPerChunk * kLargestSmall;
}

void* SharedHeap::Pool::do_allocate(size_t bytes, size_t alignment) {
  void* next = start_ + (kPoolExtent - room_);
  if (!std::align(alignment, bytes, next, room_)) throw std::bad_alloc();
  room_ -= bytes;
  return next;
}

std::byte* SharedHeap::allocate(const char* name, size_t bytes, size_t alignment, Fill fill) {
  Arena::Pages pages{};
  {
    const std::lock_guard guard(lock_);
    if (bytes < kLargestSmall && alignment + sizeof(Prefix) < kLargestSmall - bytes) {
      pages = {allocate_small(bytes, alignment), false};
    } else {
      bytes = std::max<size_t>(bytes, 1);
      pages = arena_.take(bytes, alignment);
      try {
        large_.emplace(pages.start, bytes);
      } catch (...) {
        arena_.give_back(pages.start, bytes);
        throw;
      }
    }
  }
  if (fill == Fill::zero && !pages.is_zero) std::memset(pages.start, 0, bytes);
  ledger::note_allocation(pages.start, ledger::Kind::shared, name, pages.start, bytes);
  return pages.start;
}

std::byte* SharedHeap::allocate_small(size_t bytes, size_t alignment) {
  if (pools_.empty() || !pools_.front().is_usable_below(kFullPool)) {
    if (!pools_.empty() && pools_.front().live_bytes == 0) pools_.pop_front();
    const auto roomy = std::find_if(pools_.begin(), pools_.end(),
                                    [](const Pool& pool) { return pool.is_usable_below(kFullPool / 2); });
    if (roomy == pools_.end()) {
      pools_.emplace_front(arena_);
    } else {
      pools_.splice(pools_.begin(), pools_, roomy);
    }
  }
  // Aligned here, because libstdc++'s pools before GCC 15 can ignore the alignment that they are asked for.
  const size_t size = sizeof(Prefix) + alignment + bytes;
  auto* block = static_cast<std::byte*>(pools_.front().blocks().allocate(size, alignof(Prefix)));
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t lead = ((address + sizeof(Prefix) + alignment - 1) & -alignment) - address;
  new (block + lead - sizeof(Prefix)) Prefix{pools_.begin(), static_cast<uint32_t>(size), static_cast<uint32_t>(lead)};
  pools_.front().live_bytes += size;
  return block + lead;
}

void SharedHeap::free(void* memory) {
  ledger::note_release(memory);
  auto* start = static_cast<std::byte*>(memory);
  const std::lock_guard guard(lock_);
  if (const auto large = large_.find(memory); large != large_.end()) {
    arena_.give_back(start, large->second);
    large_.erase(large);
    return;
  }
  const Prefix prefix = *reinterpret_cast<Prefix*>(start - sizeof(Prefix));
  prefix.pool->blocks().deallocate(start - prefix.lead, prefix.size, alignof(Prefix));
  prefix.pool->live_bytes -= prefix.size;
  if (prefix.pool->live_bytes == 0 && prefix.pool != pools_.begin()) pools_.erase(prefix.pool);
}

}  // namespace farside
