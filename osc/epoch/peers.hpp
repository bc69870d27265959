// From a rank of the window to its Peer, and to the channel and the RDMA lane to it. Each is made on first use.
#pragma once

#include <memory>
#include <vector>

#include "osc/epoch/epochs.hpp"
#include "osc/setup/own_memory.hpp"

namespace farside {

class Peers final : public Gate::Ranks {
 public:
  Peers(Team& team, OwnMemory& own, Epochs& epochs, RoutePolicy policy, uint64_t token);
  // Once the ranks have agreed on the window.
  void meet(std::span<const Record> records, Gathered keys) noexcept;
  bool have_met() const { return !records_.empty(); }

  Team& team() const { return team_; }
  int own_rank() const { return team_.rank(); }
  uint64_t token() const { return token_; }
  RoutePolicy policy() const { return policy_; }
  bool has_nic_locks() const { return has_nic_locks_; }
  const Record& record(int rank) const { return records_[rank]; }
  Route route_to(int rank, std::vector<Ref<Segment>>& segments) const;

  Peer& operator[](int rank) {
    if (!epochs_.has_rank(rank)) fail(Fault::rank, "rank ", rank, " is not among the window's ", team_.size());
    return known(rank) ? *known(rank) : make_peer(rank);
  }
  Peer* known(int rank) const { return epochs_[rank].peer; }
  Channel& channel(Peer& peer) { return peer.channel ? *peer.channel : make_channel(peer); }
  const std::vector<Peer*>& with_channel() const { return with_channel_; }
  RdmaLane& rdma(Peer& peer);
  // The peer's record of what this rank tells it. Needs its state.
  Pairing& pairing_at(const Peer& peer) const { return peer.state->pairing(team_.slot_of(own_rank())); }
  Gate& gate() { return *gate_; }

  StateRegion* state_of(int rank) override { return (*this)[rank].state; }
  Link& link_to(int rank) override { return channel((*this)[rank]).link(); }

  // Both need the engine's lock.
  void drop_keys();
  void disconnect();

 private:
  Relation relation_to(int rank) const { return team_.relation_to(rank, records_[rank].state_key_length > 0); }
  Peer& make_peer(int rank);
  Channel& make_channel(Peer& peer);

  Team& team_;
  OwnMemory& own_;
  Epochs& epochs_;
  RoutePolicy policy_;
  uint64_t token_;  // Messages to the window must carry it.
  RecordTable records_;
  Gathered keys_;
  bool has_nic_locks_ = false;
  std::optional<Gate> gate_;
  std::vector<std::unique_ptr<Peer>> peers_;
  std::vector<Peer*> with_channel_;
};

}  // namespace farside
