// The gate of a window: one word at rank 0, which admits either holders of MPI_Win_lock_all or holders of exclusive
// locks, any number of each. The two sides take turns. osc/message/gate.hpp has the protocol around it.
#pragma once

#include "osc/state/window_lock.hpp"

namespace farside {

enum class GateSide : uint8_t { lock_all = 1, exclusive = 2 };

struct GateWord {
  static GateWord of(uint64_t bits) { return std::bit_cast<GateWord>(bits); }
  uint64_t bits() const { return std::bit_cast<uint64_t>(*this); }

  uint64_t holders : 55;
  uint64_t inside : 2;  // The holders' GateSide.
  uint64_t asking : 2;  // The GateSide that waits for them, or zero.
  uint64_t is_open : 1;
  uint64_t doublings : 3;
  uint64_t is_ready : 1;  // No exclusive lock is held that has not come through the gate.
};

class GateClaim {
 public:
  using Word = GateWord;

  // A rank that holds a lock already does not defer to those that may be waiting for it.
  GateClaim(GateSide side, bool defers) : side_(static_cast<uint8_t>(side)), defers_(defers) {}
  bool is_held() const { return is_held_; }

  // As LockClaim::step().
  void step(GateWord& word, Clock::time_point now) {
    if (side_ == static_cast<uint8_t>(GateSide::lock_all) && !word.is_ready) return;
    if (word.holders > 0 && word.inside != side_) {
      if (std::exchange(defers_, false)) patience_ = {};  // The next turn is this claim's.
      word.asking = side_;
      return patience_.close_when_due(word, now);
    }
    if (word.asking == side_) {
      word.asking = 0;
      Patience::reset(word);
    } else if (word.asking != 0 && defers_ && !patience_.may_pass(word, now)) {
      return;
    }
    ++word.holders;
    word.inside = side_;
    is_held_ = true;
  }

 private:
  uint8_t side_;
  bool defers_;
  bool is_held_ = false;
  Patience patience_;
};

// The word in shared memory. Only CPUs change it.
class SharedGate {
 public:
  GateWord look() const { return GateWord::of(word_.load()); }
  // Once called, it must be called until it returns true.
  bool advance(GateClaim& claim, Clock::time_point now) { return advance_claim(word_, claim, now); }
  // Gives up if anybody is in the way, or waits.
  bool try_enter_for_lock_all() {
    uint64_t seen = word_.load(std::memory_order_relaxed);
    GateWord word = GateWord::of(seen);
    if (word.asking != 0) return false;
    GateClaim claim(GateSide::lock_all, true);
    claim.step(word, kNotYet);
    return claim.is_held() && word_.compare_exchange_strong(seen, word.bits());
  }
  // Also a full memory fence.
  void leave() { word_.fetch_sub(1), fence_after_atomic(); }
  void set_ready() {
    GateWord ready{};
    ready.is_ready = 1;
    word_.fetch_or(ready.bits());
  }

 private:
  std::atomic<uint64_t> word_{0};
};

}  // namespace farside
