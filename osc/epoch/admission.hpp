// When an origin may touch a target: the one check of the epoch, and the wait until the target has entered it too.
#pragma once

#include <vector>

#include "osc/epoch/completion.hpp"
#include "osc/epoch/slips.hpp"

namespace farside {

class Admission {
 public:
  // `points_to_all`: the program can reach every rank's memory from the address of its own.
  Admission(Peers& peers, Epochs& epochs, Health& health, Completion& completion, const Tolerance& tolerance,
            bool points_to_all)
      : peers_(peers),
        epochs_(epochs),
        health_(health),
        completion_(completion),
        tolerance_(tolerance),
        points_to_all_(points_to_all) {}

  bool tolerates(Slip slip) const { return tolerance_.allows(slip); }
  // Throws if an epoch is open, unless that is tolerated. Returns whether one is.
  bool require_no_epoch(const char* call, Slip slip) const {
    return epochs_.kind() != EpochKind::none && refuse_inside(call, slip);
  }

  // For an operation. Throws unless an epoch covers the rank.
  Peer& open(Guard& guard, int rank) {
    const Epochs& epochs = epochs_;
    return epochs.has_rank(rank) && epochs.stage(rank) >= Stage::open ? *epochs[rank].peer : open_first(guard, rank);
  }
  // Before the origin touches the memory itself. A command waits at the target instead.
  void admit(Guard& guard, Peer& peer) {
    if (epochs_.stage(peer.rank) == Stage::admitted) return;
    if (!epochs_.all_have_left_fence() || peer.pscw.in_start_group || !peer.state) await_entry(guard, peer);
    if (epochs_.stage(peer.rank) == Stage::open) epochs_.admit(peer);
  }
  void await_entry(Guard& guard, Peer& peer);

  // Loads and stores through a pointer cannot wait for their target, so the call that opens their epoch does.
  void point_to(Guard& guard, Peer& peer);
  void admit_pointer(Guard& guard, Peer& peer);
  void admit_pointers(Guard& guard);

 private:
  bool refuse_inside(const char* call, Slip slip) const;
  Peer& open_first(Guard& guard, int rank);

  Peers& peers_;
  Epochs& epochs_;
  Health& health_;
  Completion& completion_;
  const Tolerance& tolerance_;
  bool points_to_all_;
  std::vector<Peer*> pointed_to_;
};

}  // namespace farside
