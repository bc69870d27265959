// From a displacement to a place: the one check of bounds.
#pragma once

#include "osc/epoch/admission.hpp"

namespace farside {

class Locator {
 public:
  struct Found {
    RemoteAddress address;  // If it is mapped, as this process sees it.
    Place place;
    bool spans_regions = false;  // Of which some may be mapped.
  };

  Locator(Peers& peers, Epochs& epochs, Admission& admission, OwnMemory& own, bool threaded)
      : peers_(peers),
        epochs_(epochs),
        admission_(admission),
        own_(own.exposure()),
        is_one_block_(own.memory().is_one_block()),
        threaded_(threaded) {}

  // Without a layout, the bounds have no gaps.
  Found find(Guard& guard, Peer& peer, int64_t displacement, Bounds bounds, const Layout* layout) {
    if (is_dynamic_) {
      const RemoteAddress base(static_cast<uint64_t>(displacement));
      const AddressRange hull = range_at(base, bounds);
      const bool is_private_neighbour = peer.state && !peer.regions.memory && peer.rank != peers_.own_rank();
      if (is_private_neighbour && is_in_last_region(peer, hull)) return {base, Place::unmapped};
      return find_attached(guard, peer, base, hull, layout);
    }
    const AddressRange memory = peer.route.memory;
    int64_t offset = 0;
    int64_t lower = 0;
    if (displacement < 0 || __builtin_mul_overflow(displacement, int64_t{peer.route.unit}, &offset) ||
        __builtin_add_overflow(offset, bounds.lower, &lower) || lower < 0 ||
        !memory.contains({memory.start + lower, bounds.size()})) {
      return find_beyond(peer, displacement, bounds);
    }
    const RemoteAddress start =
        peer.reach.place == Place::mapped ? RemoteAddress::of(epochs_[peer.rank].memory) : memory.start;
    return {start + offset, peer.reach.place};
  }
  // From the mapped address that was last found to the peer's own.
  uint64_t to_owner(const Peer& peer) const {
    if (!is_dynamic_) return epochs_[peer.rank].locks.to_owner;
    if (peer.rank == peers_.own_rank()) return 0;
    return peer.regions.last.start.value() - RemoteAddress::of(peer.regions.memory).value();
  }

 private:
  static bool is_in_last_region(const Peer& peer, AddressRange wanted) {
    return peer.state->regions.detaches.load(std::memory_order_acquire) == peer.regions.detaches &&
           peer.regions.last.contains(wanted);
  }
  Found find_attached(Guard& guard, Peer& peer, RemoteAddress base, AddressRange hull, const Layout* layout);
  Found find_beyond(const Peer& peer, int64_t displacement, Bounds bounds);
  bool find_region(Peer& peer, AddressRange wanted);
  bool look_up(Peer& peer, AddressRange wanted);

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  const Exposure& own_;
  bool is_dynamic_ = own_.dynamic;
  bool is_one_block_;
  bool threaded_;
};

}  // namespace farside
