#include "osc/epoch/peers.hpp"

namespace farside {

Peers::Peers(Team& team, OwnMemory& own, Epochs& epochs, RoutePolicy policy, uint64_t token)
    : team_(team),
      own_(own),
      epochs_(epochs),
      policy_(policy),
      token_(token),
      records_(static_cast<size_t>(team.size()),
               policy.flavor == Flavor::allocate_shared ? team.sharers() : team.ranks_on_this_host()) {}

void Peers::meet(std::span<const Record> records, Gathered keys) noexcept {
  records_.keep(records);
  keys_ = std::move(keys);
  // A NIC's atomics are not coherent with a CPU's, so either every rank takes every lock that way, or none does.
  has_nic_locks_ =
      team_.network().all_have_nic_atomics() &&
      std::all_of(records.begin(), records.end(), [](const Record& record) { return record.state_key_length > 0; });
  const Gate::Place place{own_rank(), team_.size(), all_share_states(records.size(), team_.is_on_one_host(), policy_),
                          has_nic_locks_};
  own_.exposure().gate = &gate_.emplace(team_.engine().agenda(), token_, *this, place);
}

Route Peers::route_to(int rank, std::vector<Ref<Segment>>& segments) const {
  PeerMapper mapper(own_.memory(), records_, rank, segments);
  return farside::route_to(records_[rank], relation_to(rank), policy_, mapper);
}

[[gnu::noinline]] Peer& Peers::make_peer(int rank) {
  const bool dynamic = policy_.flavor == Flavor::dynamic;
  std::vector<Ref<Segment>> segments;
  const Route route = route_to(rank, segments);
  std::unique_ptr<Peer> made(new Peer{rank, route, reach_of(route, relation_to(rank), dynamic, has_nic_locks_),
                                      route.shared_state(), std::move(segments)});
  if (!team_.shares_memory_with(rank)) made->distant_exposure = std::make_unique<Pairing>();
  made->exposure = made->distant_exposure ? made->distant_exposure.get() : &own_.state().pairing(team_.slot_of(rank));
  Peer& peer = *peers_.emplace_back(std::move(made));
  epochs_.introduce(peer, dynamic);
  return peer;
}

[[gnu::noinline]] Channel& Peers::make_channel(Peer& peer) {
  const Link link(team_.engine().agenda(), team_.endpoint(peer.rank), token_, static_cast<uint32_t>(own_rank()));
  const Record* stand_in = records_.stand_in_for(peer.rank);
  const Record& own = stand_in ? *stand_in : records_[own_rank()];
  auto channel = std::make_unique<Channel>(link, own_.exposure(), *peer.exposure, KnownAs{own.state, own.memory.start});
  with_channel_.push_back(&peer);
  return *(peer.channel = std::move(channel));
}

RdmaLane& Peers::rdma(Peer& peer) {
  if (peer.rdma) return *peer.rdma;
  const Record& record = records_[peer.rank];
  auto lane = std::make_unique<RdmaLane>(team_.engine().agenda(), token_, team_.network().network_endpoint(peer.rank));
  const auto open = [&](size_t offset, size_t length) {
    return length == 0 ? nullptr : lane->endpoint.open_region(keys_.of(peer.rank).subspan(offset, length));
  };
  lane->state = open(0, record.state_key_length);
  lane->memory = open(record.state_key_length, record.memory_key_length);
  return *(peer.rdma = std::move(lane));
}

void Peers::drop_keys() {
  for (const std::unique_ptr<Peer>& peer : peers_) {
    if (peer->rdma) peer->rdma->state = nullptr, peer->rdma->memory = nullptr;
  }
}

void Peers::disconnect() {
  with_channel_.clear();
  for (const std::unique_ptr<Peer>& peer : peers_) peer->channel = nullptr, peer->rdma = nullptr;
  gate_.reset();
}

}  // namespace farside
