// A dissemination barrier that also waits for the epoch's operations. Each rank waits for every store into its own
// state, and so may free it afterwards.
//
// Operations that are messages go straight to their targets, each origin's followed by fence_end. The rounds carry
// notices that tell each rank how many of those to expect, one digit of the distance in each round. A target of the
// first round needs neither, because the round's own signal follows the operations.
#pragma once

#include "osc/epoch/completion.hpp"

namespace farside {

class Barrier {
 public:
  Barrier(Peers& peers, const Epochs& epochs, Health& health, Completion& completion, FenceTally& tally)
      : peers_(peers), epochs_(epochs), health_(health), completion_(completion), tally_(tally) {}

  // Returns whether any rank has sent operations as messages, which may still be under way to others.
  bool run(Guard& guard);

 private:
  // A round signals one rank less than the radix, so up to that many ranks need one round.
  uint64_t radix() const { return peers_.team().is_on_one_host() ? 8 : 4; }
  uint64_t size() const { return static_cast<uint64_t>(peers_.team().size()); }
  // Round the ring of ranks, upwards from this one.
  uint64_t distance_to(int rank) const;
  Peer& peer_at(uint64_t distance);
  void meet_senders();
  void announce(Guard& guard, Peer& partner, uint64_t step, Arrival arrival);

  Peers& peers_;
  const Epochs& epochs_;
  Health& health_;
  Completion& completion_;
  FenceTally& tally_;
  uint32_t passed_ = 0;
};

}  // namespace farside
