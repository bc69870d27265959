// What a window knows of a rank that it has dealt with. Made on first use.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "btl/shm/neighbour.hpp"
#include "osc/message/channel.hpp"
#include "osc/setup/route.hpp"
#include "osc/state/state_region.hpp"

namespace farside {

// The region of a neighbour's dynamic window that was looked up last.
struct CachedRegion {
  AddressRange range{RemoteAddress(0), 0};
  uint64_t detaches = 0;
  std::byte* memory = nullptr;  // Null if it is private.
  Ref<Segment> segment{};
};

// The way to a peer's state and memory by RDMA. A region is null if there is no lane or no key.
struct RdmaAccess {
  // After a few small transfers without a flush, a batch is the cheaper way.
  bool has_room_for_small() const { return memory && small_unflushed < 4; }

  NetworkEndpoint& endpoint;
  std::unique_ptr<RemoteRegion> state;
  std::unique_ptr<RemoteRegion> memory;
  RdmaTally tally{};
  uint32_t small_unflushed = 0;
  uint64_t fences_seen = 0;
  uint64_t free_lock_word = 0;  // As it was when this rank last let go.
};

// Who changes the word of a peer's window lock for this rank.
enum class Locking : uint8_t { cpu, nic, message };

struct Peer : Counted {
  static constexpr size_t kNowhere = SIZE_MAX;

  Peer(int its_rank, Route its_route, std::vector<Ref<Segment>> mapped, StateRegion* its_state, Locking how)
      : Counted("peer"),
        rank(its_rank),
        route(std::move(its_route)),
        segments(std::move(mapped)),
        state(its_state),
        locking(how) {}

  // An access epoch reaches a peer at its first operation, or at MPI_Win_lock.
  struct Epoch {
    bool open = false;      // Any lock is held, or asked for ahead of the operations.
    bool admitted = false;  // The peer is known to have entered the epoch, so its memory may be touched directly.
    bool messaged = false;
    bool needs_receipt = false;
    Hold lock = Hold::none;  // By message, the target knows whether it is gated.
    std::optional<uint64_t> lock_mark{};
    std::optional<uint64_t> release_mark{};  // What the unlock waits for.
  };

  bool has_cached(AddressRange wanted) const {
    return state->regions.detaches.load(std::memory_order_acquire) == region.detaches && region.range.contains(wanted);
  }

  int rank;
  Route route;
  std::vector<Ref<Segment>> segments;  // They keep the route's pointers valid.
  StateRegion* state;                  // Null unless the route maps it.
  Locking locking;
  Epoch epoch{};
  uint32_t direct_calls = 0;  // Cross-memory calls for short blocks, since the last flush or end of an epoch.
  uint64_t epochs_closed = 0;
  bool in_start_group = false;
  uint64_t starts = 0;
  uint64_t posts = 0;
  Pairing* exposure = nullptr;  // This rank's exposure epochs for the peer.
  std::unique_ptr<Pairing> distant_exposure{};
  std::unique_ptr<Channel> channel{};
  std::unique_ptr<RdmaAccess> rdma{};
  CachedRegion region{};
  Ref<Segment> shortcut_segment{};
  std::map<uint64_t, uint64_t> proven{};  // Ranges of a distant dynamic window that were accessed before.
  Clock::time_point awaited_at{};
  bool is_pinged = false;
  int64_t silent_watches = 0;
  int lock_holder = -1;  // Who kept this rank's lock waiting, by the last pong.
  ledger::Entry entry{ledger::Kind::heap, "peer", this, sizeof(Peer)};
  size_t place_in_touched = kNowhere;
  size_t place_in_unflushed = kNowhere;
};

// Adds and removes in constant time, since a peer remembers its place.
template <size_t Peer::*Place>
class PeerSet {
 public:
  bool contains(const Peer& peer) const { return peer.*Place != Peer::kNowhere; }
  void add(Peer& peer) {
    if (contains(peer)) return;
    peers_.push_back(&peer);
    peer.*Place = peers_.size() - 1;
  }
  void remove(Peer& peer) {
    if (!contains(peer)) return;
    peers_[peer.*Place] = peers_.back();
    peers_.back()->*Place = peer.*Place;
    peers_.pop_back();
    peer.*Place = Peer::kNowhere;
  }

  bool empty() const { return peers_.empty(); }
  const std::vector<Peer*>& all() const { return peers_; }

 private:
  std::vector<Peer*> peers_;
};

}  // namespace farside
