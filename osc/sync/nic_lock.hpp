// A peer's lock word under the NIC's atomics, as a WindowLock is under the CPU's. It lives for one call.
#pragma once

#include "osc/epoch/completion.hpp"

namespace farside {

struct NicLock {
  // No CPU can mark the word as gated, so its takers do, and count what they took before.
  bool advance(LockClaim& claim, Clock::time_point now) {
    while (!claim.is_held()) {
      const uint64_t expected = lane.lock_word;
      LockWord word = LockWord::of(expected);
      word.is_gated |= gate.is_recalled();
      LockClaim next = claim;
      next.step(word, now);
      const int ungated = next.hold() == Hold::exclusive ? 1 : 0;
      gate.count_ungated_locks(ungated);
      lane.state->compare_swap(peer.field(offsetof(StateRegion, lock)), expected, word.bits(), lane.lock_word,
                               lane.tally);
      completion.await_rdma(guard, peer, Level::local);
      if (lane.lock_word == expected) {
        lane.lock_word = word.bits();
        return (claim = next).is_held();
      }
      gate.count_ungated_locks(-ungated);
    }
    return true;
  }

  void release(Hold hold) {
    const auto weight = static_cast<uint64_t>(hold);
    std::atomic_thread_fence(std::memory_order_seq_cst);  // The program's own stores come first.
    lane.state->fetch_add(peer.field(offsetof(StateRegion, lock)), -weight, lane.lock_word, lane.tally);
    completion.await_rdma(guard, peer, Level::remote);
    lane.lock_word -= weight;
    if (hold == Hold::exclusive) gate.count_ungated_locks(-1);
  }

  Guard& guard;
  Completion& completion;
  Gate& gate;
  Peer& peer;
  RdmaLane& lane;
};

}  // namespace farside
