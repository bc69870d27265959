// A target's part of the access epoch, which the fast paths read without a lock.
#pragma once

#include <atomic>

#include "osc/epoch/peer.hpp"

namespace farside {

// An epoch opens to a target at its first operation, or at MPI_Win_lock.
enum class Stage : uint8_t {
  closed,
  opening,   // A thread is waiting for the lock.
  open,      // Any lock is held, or asked for ahead of the operations.
  admitted,  // The target is known to have entered the epoch, so its memory may be touched directly.
};

// Starts as zeroes, which send every call the long way.
struct Slot {
  static constexpr uint64_t kWord = 8;

  bool is_current() const { return !detaches || detaches->load(std::memory_order_acquire) == detaches_seen; }
  [[gnu::always_inline]] bool locate(int64_t displacement, uint64_t bytes, std::byte*& found) const {
    const uint64_t end = size.load(std::memory_order_acquire);
    int64_t offset = 0;
    if (end == 0 || __builtin_mul_overflow(static_cast<int64_t>(static_cast<uint64_t>(displacement) - start),
                                           int64_t{unit}, &offset)) [[unlikely]]
      return false;
    const auto first = static_cast<uint64_t>(offset);
    if (first >= end || bytes - 1 >= end - first || !is_current()) [[unlikely]]
      return false;
    found = memory + first;
    return true;
  }
  [[gnu::always_inline]] bool locate_word(int64_t displacement, std::byte*& found) const {
    const uint64_t end = words.load(std::memory_order_acquire);
    const uint64_t place = static_cast<uint64_t>(displacement) - start;
    if (place >= end || !is_current()) [[unlikely]]
      return false;
    found = memory + place * unit;
    return true;
  }

  // Both are zero unless the memory is mapped and admitted.
  std::atomic<uint64_t> words;  // How many displacements have room for a word.
  std::atomic<uint64_t> size;
  uint64_t start;  // In a dynamic window, whose unit is one, the address of the region last used.
  std::byte* memory;
  TargetLocks locks;
  const std::atomic<uint64_t>* detaches;  // In a dynamic window, the region holds while this stays the same.
  uint64_t detaches_seen;
  uint32_t unit;
  std::atomic<Stage> stage;
  Hold held;  // For a lock by message, the target knows whether it is gated.

  Peer* peer;
  uint64_t mapped_size;
  uint64_t mapped_words;
  WindowLock* quick_lock;  // Set if the slot may be opened without the guard, in this generation.
  uint64_t generation;
  Slot* next_open;
  Slot* previous_open;
};

}  // namespace farside
