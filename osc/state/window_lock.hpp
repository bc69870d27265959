// The lock of MPI_Win_lock: one word, changed by compare-and-swap. The rules are a pure function, so that a CPU or a
// NIC can apply them, and no call blocks, so that an executor can take the lock for a remote origin.
//
// Writers queue by ticket. A reader lets the writers that came before it go first, and then blocks later ones, so
// nobody starves. But the present readers may be waiting for the next one, so it waits only as long as Patience says.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "common/spin_lock.hpp"
#include "osc/state/patience.hpp"

namespace farside {

enum class LockMode : uint8_t { shared, exclusive };

// What a holder has added to the word, and subtracts to release it.
enum class Hold : uint8_t {
  none = 0,
  exclusive = 1,
  gated = 2,  // Exclusive, and valid only together with a place in the window's gate.
  shared = 4,
};

struct LockWord {
  static constexpr uint64_t kTicketMask = (1U << 18) - 1;

  static LockWord of(uint64_t bits) { return std::bit_cast<LockWord>(bits); }
  uint64_t bits() const { return std::bit_cast<uint64_t>(*this); }

  bool admits_at_once(LockMode mode) const {
    return writer == 0 && (mode == LockMode::shared ? tickets == served || is_open : tickets == served && readers == 0);
  }
  Hold hold_for(LockMode mode) const {
    if (mode == LockMode::shared) return Hold::shared;
    return is_gated ? Hold::gated : Hold::exclusive;
  }

  uint64_t writer : 2;  // Its Hold.
  uint64_t readers : 21;
  uint64_t tickets : 18;
  uint64_t served : 18;
  uint64_t is_open : 1;  // Readers pass the writers that wait.
  uint64_t doublings : 3;
  uint64_t is_gated : 1;  // Set for good by the window's first MPI_Win_lock_all.
};

// One rank's way to the lock.
class LockClaim {
 public:
  using Word = LockWord;

  explicit LockClaim(LockMode mode) : mode_(mode) {}
  Hold hold() const { return hold_; }
  bool is_held() const { return hold_ != Hold::none; }

  // Changes the word and the claim. Both changes count only if the word is then swapped in, or stays the same.
  void step(LockWord& word, Clock::time_point now) {
    if (stage_ == Stage::arriving) {
      arrive(word);
    } else if (mode_ == LockMode::shared) {
      wait_as_reader(word, now);
    } else if (word.served == ticket_) {
      wait_as_first_writer(word, now);
    }
  }

 private:
  // A counted reader is among the holders, and waits only for the present writer.
  enum class Stage : uint8_t { arriving, queued, counted };

  void take(LockWord& word) {
    hold_ = word.hold_for(mode_);
    word = LockWord::of(word.bits() + static_cast<uint64_t>(hold_));
  }

  void arrive(LockWord& word) {
    if (word.admits_at_once(mode_)) return take(word);
    stage_ = Stage::queued;
    ticket_ = word.tickets;
    if (mode_ == LockMode::exclusive) ++word.tickets;
  }

  void wait_as_reader(LockWord& word, Clock::time_point now) {
    if (stage_ == Stage::queued) {
      const bool is_due = ((word.served - ticket_) & LockWord::kTicketMask) <= LockWord::kTicketMask / 2;
      if (!is_due && !patience_.may_pass(word, now)) return;
      ++word.readers;
      stage_ = Stage::counted;
    }
    if (word.writer == 0) hold_ = Hold::shared;
  }

  void wait_as_first_writer(LockWord& word, Clock::time_point now) {
    if (word.writer != 0 || word.readers != 0) return patience_.close_when_due(word, now);
    ++word.served;
    Patience::reset(word);
    take(word);
  }

  LockMode mode_;
  Stage stage_ = Stage::arriving;
  Hold hold_ = Hold::none;
  uint32_t ticket_ = 0;  // A writer's own; for a reader, that of the first writer to come after it.
  Patience patience_;
};

// Applies a claim's next step to a word in shared memory, under the CPU's atomics. Returns whether it is held.
template <class Claim>
bool advance_claim(std::atomic<uint64_t>& shared, Claim& claim, Clock::time_point now) {
  for (uint64_t seen = shared.load(); !claim.is_held();) {
    auto word = Claim::Word::of(seen);
    Claim next = claim;
    next.step(word, now);
    if (word.bits() != seen && !shared.compare_exchange_strong(seen, word.bits())) continue;
    claim = next;
    break;
  }
  return claim.is_held();
}

class WindowLock {
 public:
  // Gives up on a lock that would need the gate.
  Hold try_acquire(LockMode mode) {
    uint64_t seen = word_.load(std::memory_order_relaxed);
    const Hold hold = LockWord::of(seen).hold_for(mode);
    const bool taken = hold != Hold::gated && LockWord::of(seen).admits_at_once(mode) &&
                       word_.compare_exchange_strong(seen, seen + static_cast<uint64_t>(hold));
    return taken ? hold : Hold::none;
  }
  // Once called, it must be called until it returns true.
  bool advance(LockClaim& claim, Clock::time_point now) { return advance_claim(word_, claim, now); }
  // Also a full memory fence.
  void release(Hold hold) { word_.fetch_sub(static_cast<uint64_t>(hold)), fence_after_atomic(); }

  // Sends all later writers through the gate. Returns whether no earlier one holds the lock.
  bool require_gate() {
    LockWord gated{};
    gated.is_gated = 1;
    const uint64_t seen = word_.load();
    return LockWord::of(LockWord::of(seen).is_gated ? seen : word_.fetch_or(gated.bits())).writer !=
           static_cast<uint64_t>(Hold::exclusive);
  }

  // Only for telling a waiter who is in its way.
  void note_holder(int rank) { last_holder_.store(rank, std::memory_order_relaxed); }
  int last_holder() const { return last_holder_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> word_{0};
  std::atomic<int> last_holder_{-1};
};

}  // namespace farside
