// What a window knows of a rank that it has dealt with. Made on first use; each part has one writer.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "btl/shm/neighbour.hpp"
#include "osc/epoch/rdma_lane.hpp"
#include "osc/message/channel.hpp"
#include "osc/setup/route.hpp"

namespace farside {

// Where the bytes of an operation lie.
enum class Place : uint8_t {
  mapped,
  own_device,
  unmapped,
  unchecked,  // In a dynamic window, of whose regions only the target knows.
};

// Who changes the word of a peer's window lock for this rank.
enum class LockWay : uint8_t { cpu, nic, message };

// What a peer allows besides messages.
struct Reach {
  Place place;  // Unless it is decided by region.
  LockWay lock;
  bool shares_state;
  bool copies_across;
  bool has_rdma;
};

inline Reach reach_of(const Route& route, Relation relation, bool dynamic, bool nic_locks) {
  const bool shares_state = route.shared_state() != nullptr;
  Place place = relation.place == Relation::Place::self ? Place::own_device : Place::unmapped;
  if (std::holds_alternative<Mapped>(route.path)) place = Place::mapped;
  if (dynamic && !shares_state) place = Place::unchecked;
  const LockWay without_nic = shares_state ? LockWay::cpu : LockWay::message;
  const bool accelerated = relation.accelerated && !std::holds_alternative<NonAccelerated>(route.path);
  return {place, nic_locks ? LockWay::nic : without_nic, shares_state,
          accelerated && relation.place == Relation::Place::same_host,
          accelerated && relation.place == Relation::Place::other_host};
}

struct Peer {
  // What Completion keeps for the open epoch.
  struct Outstanding {
    bool messaged = false;
    bool needs_receipt = false;
    uint32_t direct_calls = 0;  // Short ones, across memory or by RDMA, since the last flush.
    size_t place = 0;           // In the list of unflushed peers, counted from one.
    std::optional<uint64_t> lock_mark{};
    std::optional<uint64_t> unlock_mark{};
  };
  // The Locator's, in a dynamic window.
  struct Regions {
    AddressRange last{RemoteAddress(0), 0};
    uint64_t detaches = 0;
    std::byte* memory = nullptr;  // Null if it is private.
    Ref<Segment> segment{};
    Ref<Segment> shown{};                   // What the peer's Slot points into.
    std::map<uint64_t, uint64_t> proven{};  // Unchecked ranges that were accessed before.
  };
  struct Pscw {
    bool in_start_group = false;
    uint64_t starts = 0;
    uint64_t posts = 0;
  };
  struct Liveness {
    Clock::time_point awaited_at{};
    bool is_pinged = false;
    int64_t silent_watches = 0;
    int lock_holder = -1;  // Who kept this rank's lock waiting, by the last pong.
  };

  RemoteAddress field(size_t offset) const { return route.state + static_cast<int64_t>(offset); }

  const int rank;
  const Route route;
  const Reach reach;
  StateRegion* const state;                  // Null unless the route maps it.
  const std::vector<Ref<Segment>> segments;  // They keep the route's pointers valid.
  Pairing* exposure = nullptr;               // What the peer tells this rank.
  std::unique_ptr<Pairing> distant_exposure{};
  std::unique_ptr<Channel> channel{};
  std::unique_ptr<RdmaLane> rdma{};
  bool is_pointed_to = false;  // The program has asked for the address of its memory.
  uint64_t epochs_closed = 0;
  Outstanding outstanding{};
  Regions regions{};
  Pscw pscw{};
  Liveness liveness{};
  ledger::Entry entry{ledger::Kind::heap, "peer", this, sizeof(Peer)};
};

}  // namespace farside
