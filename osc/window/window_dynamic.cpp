// Dynamic windows: attaching regions, and finding them from an origin.
#include <mutex>

#include "osc/window/window.hpp"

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

void Window::require_dynamic() const {
  if (policy_.flavor != Flavor::dynamic) fail(Fault::flavor, "only a dynamic window has attached regions");
}

void Window::attach(const void* base, int64_t size) {
  require_dynamic();
  if (size < 0) fail(Fault::size, "cannot attach ", size, " bytes");
  const Guard guard = enter();
  const AddressRange region{RemoteAddress::of(base), static_cast<uint64_t>(size)};
  const bool on_device = add_user_memory(region);
  if (on_device || !registrations_[0] || region.size < kLongDynamicTransfer) return;
  if (Ref<Registration> registration = engine_.transports().try_expose(*team_->network().accelerated_btl(), region)) {
    exposure_->registered.emplace(region.start.value(), RegisteredRegion{region.size, std::move(registration)});
  }
}

void Window::detach(const void* base) {
  require_dynamic();
  const Guard guard = enter();
  const RemoteAddress start = RemoteAddress::of(base);
  if (!exposure_->regions.detach(start)) return;
  exposure_->on_device.forget(start);
  exposure_->registered.erase(start.value());
}

// Leaves the region in peer.region.
bool Window::find_region(Peer& peer, AddressRange wanted) {
  if (peer.has_cached(wanted)) return true;
  RegionIndex& index = peer.state->regions;
  const uint64_t detaches = index.detaches.load(std::memory_order_acquire);

  if (peer.rank == team_->rank()) {
    const std::optional<AddressRange> found = exposure_->regions.find(wanted);
    if (!found) return false;
    peer.region = {*found, detaches, exposure_->on_device.overlap(*found) ? nullptr : found->start.own_pointer()};
    return true;
  }

  Neighbour& owner = team_->neighbour(peer.rank);
  std::unique_lock guard(index.lock);
  if (index.root == 0) return false;
  const Ref<Segment> table = owner.map(index.nodes);
  const std::optional<AddressRange> found =
      find_attached(reinterpret_cast<const RegionNode*>(table->locate(index.nodes.start)), index.root, wanted);
  guard.unlock();
  if (!found) return false;
  Ref<Segment> segment = owner.map_if_shareable(*found);
  peer.region = {*found, detaches, segment ? segment->locate(found->start) : nullptr, segment};
  return true;
}

void Window::show_region(Peer& peer) {
  Shortcut& shortcut = fast_->shortcut(peer.rank);
  const CachedRegion& region = peer.region;
  shortcut.start = region.range.start.value();
  shortcut.memory = region.memory;
  shortcut.detaches_seen = region.detaches;
  if (shortcut.mapped_size != region.range.size) shortcut.prepare(region.range.size);
  shortcut.show();
  if (peer.shortcut_segment.get() != region.segment.get()) peer.shortcut_segment = region.segment;
}

bool Window::perform_dynamic(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation) {
  const AddressRange hull = range_at(base, operation.target.bounds());
  if (!peer.state) {
    // Only the target can check the range. A fence or MPI_Win_complete has no reply to carry an error, so it asks for
    // one when an epoch breaks new ground.
    if (is_active() && !prove(peer.proven, hull)) peer.epoch.needs_receipt = true;
    return reach_unmapped(guard, peer, base, operation, Outbox::Probe::yes);
  }

  const size_t granularity = granularity_;
  bool found = find_region(peer, hull);
  if (!found && !peer.epoch.admitted) {  // The target may attach the region before it enters the epoch.
    admit(guard, peer);
    found = find_region(peer, hull);
  }
  if (found) {
    if (!peer.region.memory) return reach_unmapped(guard, peer, base, operation, Outbox::Probe::no);
    admit(guard, peer);  // Until then, the target may also detach it.
    if (!peer.has_cached(hull) || !peer.region.memory) return perform_dynamic(guard, peer, base, operation);
    count_operation(counts_.front(), operation);
    // Other threads read the shortcut without the lock, and may replace the region.
    if (!threaded_ && !counts_everything_) show_region(peer);
    const Ref<Segment> kept = threaded_ ? peer.region.segment : Ref<Segment>();
    std::byte* memory = displace(peer.region.memory, static_cast<int64_t>(peer.region.range.offset_of(base)));
    guard.release();
    run_mapped(operation, memory, peer.state->accumulate_lock, granularity);
    return false;
  }

  Cursor(operation.target).walk(operation.bytes, [&](const Shape& shape) {
    if (!holds_each_block(base, shape, [&](AddressRange block) { return find_region(peer, block); })) {
      fail(Fault::range, "the ", hull.size, " bytes at displacement ", hull.start,
           " are not all attached to the window at target ", peer.rank);
    }
  });
  if (peer.rank == team_->rank() && !exposure_->on_device.overlap(hull)) {
    count_operation(counts_.front(), operation);
    run_mapped(operation, base.own_pointer(), peer.state->accumulate_lock, granularity);
    return false;
  }
  const bool deferred = reach_unmapped(guard, peer, base, operation, Outbox::Probe::no);
  // Some blocks may be mapped, and the next accumulate on them must not overtake this one.
  if (is_atomic(operation.action) && peer.rank != team_->rank())
    await_mark(guard, peer, outbox_with_room(guard, peer).flush());
  return deferred;
}

}  // namespace farside
