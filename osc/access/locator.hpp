// From a displacement to a place: the one check of bounds.
#pragma once

#include "osc/epoch/admission.hpp"

namespace farside {

class Locator {
 public:
  struct Found {
    RemoteAddress address;
    Place place;
    bool spans_regions = false;    // Of which some may be mapped.
    std::byte* pointer = nullptr;  // If it is mapped.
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
    if (own_.dynamic)
      return find_attached(guard, peer, RemoteAddress(static_cast<uint64_t>(displacement)), bounds, layout);
    const AddressRange memory = peer.route.memory;
    int64_t offset = 0;
    int64_t lower = 0;
    if (displacement < 0 || __builtin_mul_overflow(displacement, int64_t{peer.route.unit}, &offset) ||
        __builtin_add_overflow(offset, bounds.lower, &lower) || lower < 0 ||
        !memory.contains({memory.start + lower, bounds.size()})) {
      return find_beyond(peer, displacement, bounds);
    }
    return {memory.start + offset, peer.reach.place, false, displace(epochs_[peer.rank].memory, offset)};
  }

 private:
  Found find_attached(Guard& guard, Peer& peer, RemoteAddress base, Bounds bounds, const Layout* layout);
  Found find_beyond(const Peer& peer, int64_t displacement, Bounds bounds);
  bool find_region(Peer& peer, AddressRange wanted);
  bool look_up(Peer& peer, AddressRange wanted);

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  const Exposure& own_;
  bool is_one_block_;
  bool threaded_;
};

}  // namespace farside
