// What small calls on mapped memory read, without a lock. It lies right behind the host's own module, because each
// further pointer to follow would cost such a call a tenth of its time.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "common/address.hpp"
#include "common/spin_lock.hpp"
#include "osc/engine/engine.hpp"
#include "osc/state/window_lock.hpp"

namespace farside {

class Window;
struct Peer;

// Starts as zeroes, which send every call the long way.
struct Shortcut {
  static constexpr uint64_t kWord = 8;

  // Says what show() will show.
  void prepare(uint64_t bytes) {
    mapped_size = bytes;
    mapped_words = bytes < kWord ? 0 : (bytes - kWord) / unit + 1;
  }
  // While the memory may be touched, and after the other fields are set.
  void show() {
    size.store(mapped_size, std::memory_order_release);
    words.store(mapped_words, std::memory_order_release);
  }
  void close() {
    size.store(0, std::memory_order_relaxed);
    words.store(0, std::memory_order_relaxed);
    open.store(false, std::memory_order_relaxed);
  }
  bool is_current() const { return !detaches || detaches->load(std::memory_order_acquire) == detaches_seen; }

  std::atomic<uint64_t> words;  // How many displacements have room for a word.
  std::atomic<uint64_t> size;
  uint64_t start;  // In a dynamic window, whose unit is one, the address of the region last used.
  std::byte* memory;
  SpinLock* accumulate_lock;
  const std::atomic<uint64_t>* detaches;  // In a dynamic window, the region holds while this stays the same.
  uint64_t detaches_seen;
  uint32_t unit;
  std::atomic<bool> open;  // An epoch is open to the peer.

  Peer* peer;
  uint64_t mapped_size;
  uint64_t mapped_words;
  WindowLock* lock;      // Set once a lock of the peer has ended, if the CPU took it.
  uint64_t fences_left;  // How many fences the peer was then known to have left.
};

// One Shortcut for each rank follows it. Those of ranks that are never used stay untouched pages.
class FastPath {
 public:
  static size_t size_for(size_t ranks) { return sizeof(FastPath) + ranks * sizeof(Shortcut); }

  // On zeroed memory of size_for(ranks).
  FastPath(Window& window, int own_rank, uint32_t ranks) : window_(&window), own_rank_(own_rank), ranks_(ranks) {}

  Window& window() const { return *window_; }
  Shortcut& shortcut(int rank) { return reinterpret_cast<Shortcut*>(this + 1)[static_cast<uint32_t>(rank)]; }

  // Whether the bytes are mapped, in bounds and in an open epoch. If so, sets `memory`.
  [[gnu::always_inline]] bool locate(int rank, int64_t displacement, uint64_t bytes, std::byte*& memory) {
    if (static_cast<uint32_t>(rank) >= ranks_) [[unlikely]]
      return false;
    const Shortcut& to = shortcut(rank);
    const uint64_t size = to.size.load(std::memory_order_acquire);
    int64_t offset = 0;
    if (size == 0 || __builtin_mul_overflow(static_cast<int64_t>(static_cast<uint64_t>(displacement) - to.start),
                                            int64_t{to.unit}, &offset)) [[unlikely]]
      return false;
    const auto first = static_cast<uint64_t>(offset);
    if (first >= size || bytes - 1 >= size - first || !to.is_current()) [[unlikely]]
      return false;
    memory = to.memory + first;
    return true;
  }

  // The same for up to a word, with one comparison. It may miss the last few bytes.
  [[gnu::always_inline]] bool locate_word(int rank, int64_t displacement, std::byte*& memory) {
    if (static_cast<uint32_t>(rank) >= ranks_) [[unlikely]]
      return false;
    const Shortcut& to = shortcut(rank);
    const uint64_t words = to.words.load(std::memory_order_acquire);
    const uint64_t place = static_cast<uint64_t>(displacement) - to.start;
    if (place >= words || !to.is_current()) [[unlikely]]
      return false;
    memory = to.memory + place * to.unit;
    return true;
  }

  // A lock taken while no epoch is open is recorded only here, until another call needs the window to know of it.
  // These return false, with nothing done, for any other lock.
  struct LoneLock {
    int rank = -1;
    Hold hold = Hold::none;
  };
  bool try_lock(int rank, LockMode mode) {
    if (!allows_lone_lock_ || static_cast<uint32_t>(rank) >= ranks_ || lazy_lock_->rank >= 0) {
      return false;
    }
    Shortcut& to = shortcut(rank);
    const Hold hold = to.lock && to.fences_left == fences_ ? to.lock->try_acquire(mode) : Hold::none;
    if (hold == Hold::none) return false;
    to.lock->note_holder(own_rank_);
    allows_lone_lock_ = false;
    lone_lock_ = {rank, hold};
    to.show();
    to.open.store(true, std::memory_order_relaxed);
    set_flush_is_trivial(true);
    return true;
  }
  bool try_unlock(int rank) {
    if (rank != lone_lock_.rank || rank < 0) return false;
    Shortcut& to = shortcut(rank);
    to.close();
    set_flush_is_trivial(false);
    allows_lone_lock_ = true;
    lone_lock_.rank = -1;
    to.lock->release(lone_lock_.hold);
    return true;
  }
  // For a single thread, with no epoch open. Not while there is a lazy lock.
  void allow_lone_lock(uint64_t fences, const LazyLock& lazy_lock) {
    allows_lone_lock_ = true;
    fences_ = fences;
    lazy_lock_ = &lazy_lock;
  }
  LoneLock hand_over_lone_lock() {
    allows_lone_lock_ = false;
    return std::exchange(lone_lock_, {});
  }

  // Whether a flush has nothing to check and no message to wait for.
  bool flush_is_trivial() const { return flush_is_trivial_.load(std::memory_order_acquire); }
  bool flush_is_trivial(int rank) {
    return flush_is_trivial() && static_cast<uint32_t>(rank) < ranks_ &&
           shortcut(rank).open.load(std::memory_order_acquire);
  }
  void set_flush_is_trivial(bool trivial) { flush_is_trivial_.store(trivial, std::memory_order_release); }

  // Calls that a program may poll with are counted, and now and then let the host serve others.
  bool is_due_to_serve() {
    std::atomic<int32_t>& calls = own_calls();
    const int32_t made = calls.load(std::memory_order_relaxed) + 1;
    calls.store(made, std::memory_order_relaxed);  // Threads may lose a count.
    return made > kCallsBetweenServing;
  }
  void restart_count() {
    for (Count& count : counts_) {
      if (count.calls.load(std::memory_order_relaxed) > kCallsBetweenServing)
        count.calls.store(0, std::memory_order_relaxed);
    }
  }

 private:
  // Often enough for a loop that only polls, and rarely enough to vanish in the cost of the calls.
  static constexpr int32_t kCallsBetweenServing = 500;
  struct Count {
    std::array<std::byte, kCacheLine - sizeof(int32_t)> apart;
    std::atomic<int32_t> calls;
  };

  // Threads mostly get a cache line each, by where their stacks lie. A thread_local would cost a call here.
  std::atomic<int32_t>& own_calls() {
    const char on_stack = 0;
    return counts_[reinterpret_cast<uintptr_t>(&on_stack) / (8 * kMiB) % counts_.size()].calls;
  }

  Window* window_;
  int own_rank_;
  uint32_t ranks_;
  std::atomic<bool> flush_is_trivial_{false};
  bool allows_lone_lock_ = false;
  uint64_t fences_ = 0;
  LoneLock lone_lock_;
  const LazyLock* lazy_lock_ = nullptr;
  std::array<Count, 8> counts_{};
  std::array<std::byte, kCacheLine> apart_{};
};

}  // namespace farside
