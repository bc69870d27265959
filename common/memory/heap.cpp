#include "common/memory/heap.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "common/ledger.hpp"
#include "common/memory/pages.hpp"
#include "common/memory/thread_cache.hpp"

namespace farside {
namespace {

// glibc's malloc keeps as much.
constexpr size_t kLargestPooledBlock = 64 * kMiB;
// Pooled windows are cleared, which touches their pages. Larger ones stay sparse, and each page goes to the NUMA node
// of whoever touches it first. For a shared window that is mostly another rank, so it is pooled only up to a page.
constexpr size_t kLargestPooledWindow = 128 * kKiB;
constexpr size_t kMostIdleWindowBytes = 8 * kMiB;
constexpr size_t kMostIdleThreadBytes = 4 * kMiB;
constexpr size_t kMostSpareChunks = 32;
constexpr size_t kSmallestPage = 4 * kKiB;

std::atomic<SharedHeap*> made{nullptr};
constinit thread_local ThreadCache cache;  // For MPI_Alloc_mem.

// Only then can it be a block with a chunk of its own.
bool starts_a_page(const void* memory) { return RemoteAddress::of(memory).value() % kSmallestPage == 0; }

}  // namespace

SharedHeap& SharedHeap::of_process() {
  static SharedHeap* const heap = [] {
    made = new SharedHeap;
    pthread_atfork([] { of_process().before_fork(); }, [] { of_process().after_fork(false); },
                   [] { of_process().after_fork(true); });
    return made.load();
  }();
  return *heap;
}

SharedHeap* SharedHeap::if_made() { return made; }

SharedHeap::SharedHeap()
    : alloc_mem_(arena_, Use::alloc_mem, kLargestPooledBlock + kMiB),
      for_threads_{{{arena_, Use::alloc_mem, kMostIdleThreadBytes},
                    {arena_, Use::alloc_mem, kMostIdleThreadBytes},
                    {arena_, Use::alloc_mem, kMostIdleThreadBytes}}},
      windows_(arena_, Use::window, kMostIdleWindowBytes),
      shared_windows_(arena_, Use::shared_window, kMostIdleWindowBytes) {
  spare_.reserve(kMostSpareChunks + 1);
}

Pool* SharedHeap::pool_for(size_t bytes, size_t alignment, Use use) {
  const size_t size = std::max(bytes, alignment);
  if (use == Use::alloc_mem) return size <= kLargestPooledBlock ? &alloc_mem_ : nullptr;
  if (use == Use::window) return size <= kLargestPooledWindow ? &windows_ : nullptr;
  return size <= page_size() ? &shared_windows_ : nullptr;
}

std::byte* SharedHeap::allocate(const char* name, size_t bytes, size_t alignment, Use use) {
  if (is_forked_) fail(Fault::no_memory, "a forked child cannot allocate shared memory");
  std::byte* block = nullptr;
  if (use == Use::alloc_mem && bytes <= ThreadCache::kLongestBlock) {
    const SizeClass size(bytes);
    block = cache.take(size, alignment);
    if (!block) block = allocate_for_cache(size.bytes, alignment);
  } else {
    block = allocate_anew(bytes, alignment, use);
  }
  ledger::note_allocation(block, ledger::Kind::shared, name, block, bytes);
  return block;
}

// The cache has no destructor of its own, since each use would then have to ask whether it is constructed.
[[gnu::noinline]] std::byte* SharedHeap::allocate_for_cache(size_t bytes, size_t alignment) {
  struct Opening {
    Opening() { cache.open(); }
    ~Opening() {
      cache.close([](void* block) { of_process().release(block); });
    }
  };
  thread_local const Opening until_thread_ends;
  thread_local const size_t turn = threads_++ % (for_threads_.size() + 1);
  if (turn == 0 || alignment > kSmallestPage) return allocate_anew(bytes, alignment, Use::alloc_mem);
  const std::lock_guard guard(lock_);
  return for_threads_[turn - 1].allocate(bytes, alignment);
}

[[gnu::noinline]] std::byte* SharedHeap::allocate_anew(size_t bytes, size_t alignment, Use use) {
  Pool* pool = pool_for(bytes, alignment, use);
  if (!pool) return allocate_large(bytes, alignment, use);
  std::unique_lock guard(lock_);
  std::byte* block = pool->allocate(bytes, alignment);
  guard.unlock();
  if (use != Use::alloc_mem) std::memset(block, 0, bytes);
  return block;
}

std::byte* SharedHeap::allocate_large(size_t bytes, size_t alignment, Use use) {
  if (bytes > machine_memory()) {
    fail(Fault::no_memory, "cannot allocate ", bytes, " bytes: the machine has ", machine_memory(), " of RAM and swap");
  }
  const std::lock_guard guard(lock_);
  std::byte* spare = use == Use::window ? take_spare(bytes, alignment) : nullptr;
  // One byte more, since attached regions that touch each other are joined, and mapped only if in one chunk.
  return spare ? spare : arena_.take(bytes + 1, alignment, use).data();
}

std::byte* SharedHeap::take_spare(size_t bytes, size_t alignment) {
  const auto match = std::find_if(spare_.rbegin(), spare_.rend(), [&](Arena::Chunk chunk) {
    return chunk.size() == round_up(bytes + 1, page_size()) && RemoteAddress::of(chunk.data()).value() % alignment == 0;
  });
  if (match == spare_.rend()) return nullptr;
  const Arena::Chunk chunk = *match;
  spare_.erase(std::next(match).base());
  if (is_on_this_node(chunk.first(bytes))) return static_cast<std::byte*>(std::memset(chunk.data(), 0, bytes));
  arena_.give_back(chunk);
  return nullptr;
}

void SharedHeap::free(void* memory) {
  ledger::note_release(memory);
  if (is_forked_) return;
  const bool is_short = !starts_a_page(memory) && Pool::use_of(memory) == Use::alloc_mem &&
                        Pool::size_of(memory) <= ThreadCache::kLongestBlock;
  if (!is_short || !cache.keep(memory, SizeClass(Pool::size_of(memory)))) release(memory);
}

[[gnu::noinline]] void SharedHeap::release(void* memory) {
  if (is_forked_) return;
  const std::lock_guard guard(lock_);
  // No block of a pool starts its chunk.
  const auto [chunk, use] = starts_a_page(memory) ? arena_.chunk_at(memory) : std::pair<Arena::Chunk, Use>();
  if (chunk.empty()) return Pool::free(memory);
  if (use != Use::window || chunk.size() > kMostIdleWindowBytes) return arena_.give_back(chunk);
  spare_.push_back(chunk);
  size_t bytes = 0;
  for (const Arena::Chunk spare : spare_) bytes += spare.size();
  for (; bytes > kMostIdleWindowBytes || spare_.size() > kMostSpareChunks; spare_.erase(spare_.begin())) {
    bytes -= spare_.front().size();
    arena_.give_back(spare_.front());
  }
}

std::byte* SharedHeap::allocate_for_messages(size_t bytes) {
  const std::lock_guard guard(lock_);
  return arena_.take(bytes, 1, Use::messages).data();
}

void SharedHeap::before_fork() {
  if (is_forked_) return;
  lock_.lock();
  alloc_mem_.trim();  // So that only live memory is copied.
  for (Pool& pool : for_threads_) pool.trim();
  arena_.before_fork();
}

void SharedHeap::after_fork(bool is_child) {
  if (is_forked_) return;
  is_child ? arena_.after_fork_in_child() : arena_.after_fork_in_parent();
  if (is_child) is_forked_ = true;
  lock_.unlock();
}

}  // namespace farside
