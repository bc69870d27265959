// A put or get by RDMA. It lives for one call.
#pragma once

#include "osc/epoch/completion.hpp"

namespace farside {

struct RdmaWay {
  // Admits the peer without its CPU, in a passive epoch whose lock is held.
  void admit() {
    RdmaLane& lane = *peer.rdma;
    while (epochs.stage(peer.rank) != Stage::admitted && lane.fences_seen != epochs.fences()) {
      uint32_t fences = 0;
      lane.state->read(peer.field(offsetof(StateRegion, fences)), std::as_writable_bytes(std::span(&fences, 1)),
                       lane.tally);
      completion.await_rdma(guard, peer, Level::local);
      if (reached(fences, static_cast<uint32_t>(epochs.fences()))) lane.fences_seen = epochs.fences();
    }
    epochs.admit(peer);
  }

  // Returns false if there is no key for the memory.
  bool transfer(RemoteAddress base, const Operation& operation, Place place) {
    constexpr uint32_t kMostPending = 256;
    RdmaLane& lane = *peer.rdma;
    const std::unique_ptr<RemoteRegion> attached =
        place == Place::unchecked ? open_attached(range_at(base, operation.bounds())) : nullptr;
    RemoteRegion* region = place == Place::unchecked ? attached.get() : lane.memory.get();
    if (!region) return false;

    guard.wait_until([&] { return lane.requests.size() < kMostPending; });
    RdmaLane::WithRequest* own = operation.request ? &lane.requests.emplace_back() : nullptr;
    RdmaTally& tally = own ? own->tally : lane.tally;
    Cursor target(operation.target);
    Stream buffer(operation.action == Action::put ? operation.origin : operation.result);
    for (uint64_t left = operation.bytes; left > 0;) {
      guard.wait_until([&] { return tally.pending < kMostPending; });
      const uint64_t step = std::min({left, target.run_ahead(), buffer.run_ahead()});
      const RemoteAddress remote = base + target.take_run(step);
      const std::span local(buffer.take_run(step), step);
      operation.action == Action::put ? region->write(remote, local, tally) : region->read(remote, local, tally);
      left -= step;
    }
    completion.note_unflushed(peer);
    peers.team().engine().note_rdma();
    if (own) lane.complete_later(*own, operation.request);
    return true;
  }

  // Asks each time, because nothing would tell this rank that the region has been detached.
  std::unique_ptr<RemoteRegion> open_attached(AddressRange range) {
    RegionKey answer{};
    Outbox& outbox = completion.outbox_for(guard, peer);
    outbox.describe(range.start, answer);
    completion.await_mark(guard, peer, outbox.flush());
    return AddressRange{RemoteAddress(answer.start), answer.size}.contains(range)
               ? peer.rdma->endpoint.open_region(answer.key())
               : nullptr;
  }

  Guard& guard;
  Peers& peers;
  Epochs& epochs;
  Completion& completion;
  Peer& peer;
};

}  // namespace farside
