#include "osc/access/locator.hpp"

#include <mutex>

namespace farside {
namespace {

constexpr size_t kMostProven = 4096;

// Adds the range, and returns whether it was there already.
bool prove(std::map<uint64_t, uint64_t>& proven, AddressRange range) {
  uint64_t start = range.start.value();
  uint64_t end = range.end();
  auto next = proven.upper_bound(start);
  if (next != proven.begin() && std::prev(next)->second >= start) {
    --next;
    if (next->second >= end) return true;
    start = next->first;
  }
  for (; next != proven.end() && next->first <= end; next = proven.erase(next)) end = std::max(end, next->second);
  if (proven.size() >= kMostProven) proven.clear();
  proven.emplace(start, end);
  return false;
}

}  // namespace

[[gnu::noinline]] Locator::Found Locator::find_attached(Guard& guard, Peer& peer, RemoteAddress base, AddressRange hull,
                                                        const Layout* layout) {
  Peer::Regions& regions = peer.regions;
  if (!peer.state) {
    // A fence or MPI_Win_complete has no reply to carry an error, so it asks for one when an epoch breaks new ground.
    if (epochs_.is_active() && !prove(regions.proven, hull)) peer.outstanding.needs_receipt = true;
    return {base, Place::unchecked};
  }

  bool found = find_region(peer, hull);
  // Until it enters the epoch, the target may attach the region, or detach it.
  if ((!found || regions.memory) && epochs_.stage(peer.rank) != Stage::admitted) {
    admission_.admit(guard, peer);
    found = find_region(peer, hull);
  }
  if (found && regions.memory) {
    if (!threaded_) {  // Or other threads might be reading the slot.
      epochs_.show_region(peer);
      if (regions.shown.get() != regions.segment.get()) regions.shown = regions.segment;
    }
    return {RemoteAddress::of(regions.memory) + static_cast<int64_t>(regions.last.offset_of(base)), Place::mapped};
  }

  bool each_block = found || layout;
  if (!found && layout) {
    Cursor(*layout).walk(layout->bytes(), [&](const Shape& shape) {
      each_block =
          each_block && holds_each_block(base, shape, [&](AddressRange block) { return find_region(peer, block); });
    });
  }
  if (!each_block)
    fail(Fault::range, "the ", hull.size, " bytes at displacement ", hull.start,
         " are not all attached to the window at target ", peer.rank);
  if (peer.rank != peers_.own_rank()) return {base, Place::unmapped, !found};
  return {base, own_.on_device.overlap(hull) ? Place::own_device : Place::mapped};
}

// In a shared window, the next ranks' memory follows the target's.
[[gnu::cold, gnu::noinline]] Locator::Found Locator::find_beyond(const Peer& peer, int64_t displacement,
                                                                 Bounds bounds) {
  const auto size_before = [&](int end) {
    int64_t size = 0;
    for (int rank = 0; rank < end; ++rank) size += static_cast<int64_t>(peers_.record(rank).memory.size);
    return size;
  };
  int64_t offset = 0;
  if (is_one_block_ && displacement >= 0 && !__builtin_mul_overflow(displacement, int64_t{peer.route.unit}, &offset)) {
    const AddressRange block{own_.memory.start + -size_before(peers_.own_rank()),
                             static_cast<uint64_t>(size_before(peers_.team().size()))};
    const RemoteAddress base = block.start + size_before(peer.rank) + offset;
    if (block.contains(range_at(base, bounds)) && admission_.tolerates(Slip::beyond_target))
      return {base, Place::mapped};
  }
  fail(Fault::range, "bytes ", bounds.lower, " to ", bounds.upper, " from displacement ", displacement, " (unit ",
       peer.route.unit, ") are outside the window of target ", peer.rank, ", whose size is ", peer.route.memory.size);
}

// Leaves the region in peer.regions.
bool Locator::find_region(Peer& peer, AddressRange wanted) {
  return is_in_last_region(peer, wanted) || look_up(peer, wanted);
}

[[gnu::noinline]] bool Locator::look_up(Peer& peer, AddressRange wanted) {
  RegionIndex& index = peer.state->regions;
  const uint64_t detaches = index.detaches.load(std::memory_order_acquire);
  const bool is_own = peer.rank == peers_.own_rank();
  std::optional<AddressRange> found;
  if (is_own) {
    found = own_.regions.find(wanted);
  } else if (const std::lock_guard guard(index.lock); index.root != 0) {
    const Ref<Segment> table = peers_.team().neighbour(peer.rank).map(index.nodes);
    found = farside::find_attached(reinterpret_cast<const RegionNode*>(table->locate(index.nodes.start)), index.root,
                                   wanted);
  }
  if (!found) return false;

  Peer::Regions& regions = peer.regions;
  // A region that does not fit `ulimit -v` is reached as private memory is.
  if (!is_own && attempt([&] { regions.segment = peers_.team().neighbour(peer.rank).map_if_shareable(*found); }))
    regions.segment = {};
  regions.memory = regions.segment ? regions.segment->locate(found->start) : nullptr;
  if (is_own && !own_.on_device.overlap(*found)) regions.memory = found->start.own_pointer();
  regions.last = *found;
  regions.detaches = detaches;
  return true;
}

}  // namespace farside
