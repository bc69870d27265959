// The lock of MPI_Win_lock: one word, changed by compare-and-swap. The rules are a pure function, so that a CPU or a
// NIC can apply them, and no call blocks, so that an executor can take the lock for a remote origin.
//
// Writers queue by ticket. A reader lets the writers that came before it go first, and then blocks later ones, so
// nobody starves. A strict queue could deadlock, though: lock_all takes its locks in the order of first use, and
// a reader may then wait behind a writer that waits, through others, for that reader. So a reader that has waited long
// joins the present readers. Each time that happens, the wait doubles until a writer gets through.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "common/system.hpp"

namespace farside {

enum class LockMode : uint8_t { shared, exclusive };

struct LockWord {
  static constexpr uint64_t kTicketMask = (1U << 18) - 1;
  static constexpr uint64_t kMostDoublings = 15;

  static LockWord of(uint64_t bits) { return std::bit_cast<LockWord>(bits); }
  uint64_t bits() const { return std::bit_cast<uint64_t>(*this); }
  // What a holder adds to the word, and subtracts to release it.
  static constexpr uint64_t weight(LockMode mode) { return mode == LockMode::exclusive ? 1 : 2; }

  bool admits_at_once(LockMode mode) const {
    return tickets == served && writer == 0 && (mode == LockMode::shared || readers == 0);
  }

  uint64_t writer : 1;
  uint64_t readers : 23;
  uint64_t tickets : 18;
  uint64_t served : 18;
  uint64_t doublings : 4;
};

// One rank's way to the lock.
class LockClaim {
 public:
  static constexpr auto kLeastPatience = std::chrono::milliseconds(20);

  explicit LockClaim(LockMode mode) : mode_(mode) {}
  bool is_held() const { return stage_ == Stage::held; }

  // Changes the word and the claim. Both changes count only if the word is then swapped in, or stays the same.
  void step(LockWord& word, Clock::time_point now) {
    if (stage_ == Stage::arriving) {
      arrive(word, now);
    } else if (mode_ == LockMode::shared) {
      wait_as_reader(word, now);
    } else if (word.served == ticket_ && word.writer == 0 && word.readers == 0) {
      word.writer = 1;
      word.doublings = 0;
      ++word.served;
      stage_ = Stage::held;
    }
  }

 private:
  // A counted reader is among the holders, and waits only for the present writer.
  enum class Stage : uint8_t { arriving, queued, counted, held };

  void arrive(LockWord& word, Clock::time_point now) {
    if (word.admits_at_once(mode_)) {
      word = LockWord::of(word.bits() + LockWord::weight(mode_));
      stage_ = Stage::held;
      return;
    }
    stage_ = Stage::queued;
    ticket_ = word.tickets;
    doublings_ = word.doublings;
    overtake_at_ = now + kLeastPatience * (1 << doublings_);
    if (mode_ == LockMode::exclusive) ++word.tickets;
  }

  void wait_as_reader(LockWord& word, Clock::time_point now) {
    if (stage_ == Stage::queued) {
      const bool is_due = ((word.served - ticket_) & LockWord::kTicketMask) <= LockWord::kTicketMask / 2;
      if (!is_due && now < overtake_at_) return;
      if (!is_due) word.doublings = std::clamp<uint64_t>(doublings_ + 1, word.doublings, LockWord::kMostDoublings);
      ++word.readers;
      stage_ = Stage::counted;
    }
    if (word.writer == 0) stage_ = Stage::held;
  }

  LockMode mode_;
  Stage stage_ = Stage::arriving;
  uint32_t ticket_ = 0;  // A writer's own; for a reader, that of the first writer to come after it.
  uint32_t doublings_ = 0;
  Clock::time_point overtake_at_;
};

// The word in shared memory, under the CPU's atomics.
class WindowLock {
 public:
  bool try_acquire(LockMode mode) {
    uint64_t seen = word_.load(std::memory_order_relaxed);
    return LockWord::of(seen).admits_at_once(mode) &&
           word_.compare_exchange_strong(seen, seen + LockWord::weight(mode));
  }

  // Once called, it must be called until it returns true.
  bool advance(LockClaim& claim, Clock::time_point now) {
    for (uint64_t seen = word_.load();;) {
      LockWord word = LockWord::of(seen);
      LockClaim next = claim;
      next.step(word, now);
      if (word.bits() != seen && !word_.compare_exchange_strong(seen, word.bits())) continue;
      claim = next;
      return claim.is_held();
    }
  }

  // Also a full memory fence.
  void release(LockMode mode) { word_.fetch_sub(LockWord::weight(mode)); }

  // Only for telling a waiter who is in its way.
  void note_holder(int rank) { last_holder_.store(rank, std::memory_order_relaxed); }
  int last_holder() const { return last_holder_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> word_{0};
  std::atomic<int> last_holder_{-1};
};

}  // namespace farside
