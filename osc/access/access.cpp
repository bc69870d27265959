#include "osc/access/access.hpp"

#include "osc/access/cross_memory.hpp"
#include "osc/access/rdma.hpp"

namespace farside {

Work Access::work_of(const Operation& operation) {
  const Buffer& local = operation.writes_result() ? operation.result : operation.origin;
  return {operation.action, operation.bytes, operation.target.total_blocks(),
          local.layout.is_run() ? 1 : std::max<uint64_t>(local.layout.total_blocks(), 2), operation.request != nullptr};
}

[[gnu::noinline]] Moment Access::moment_of(Peer& peer) {
  Channel& channel = peers_.channel(peer);
  const bool is_idle = channel.outbox().is_idle();
  const bool has_lazy_lock = peer.reach.lock == LockWay::message && epochs_[peer.rank].held != Hold::none && !is_idle;
  // A message now and then makes this rank wait, which is how it learns that the cores are no longer shared.
  constexpr uint64_t kLocksPerMessage = 64;
  return {.is_away = channel.endpoint().peer_is_away(),
          .holds_up_others = epochs_.kind() == EpochKind::lock && cores_are_shared.load(std::memory_order_relaxed) &&
                             peer.epochs_closed % kLocksPerMessage != 0,
          .has_device_memory = peer.state && peer.state->has_device_memory.load(std::memory_order_acquire),
          // Without its progress thread, a target that turns to computing would hold the copy up.
          .can_help = peers_.team().engine().settings().progress_thread && !channel.outbox().has_failed_delegation(),
          .outbox_is_idle = is_idle,
          .admits_silently = epochs_.stage(peer.rank) == Stage::admitted || (!epochs_.is_active() && !has_lazy_lock),
          .direct_calls = peer.outstanding.direct_calls};
}

template <class Op>
Done Access::run_mapped(Guard& guard, Peer& peer, std::byte* memory, const Op& operation) {
  const TargetLocks locks{&peer.state->accumulate_locks, locator_.to_owner(peer)};
  admission_.admit(guard, peer);
  // Another thread may look up another region meanwhile, unless this one is kept for the slot.
  const Ref<Segment> kept =
      peer.regions.segment.get() != peer.regions.shown.get() ? peer.regions.segment : Ref<Segment>();
  const size_t granularity = hints_.bytes_per_lock();
  guard.release();
  farside::run_mapped(operation, memory, locks, granularity);
  return Done::now;
}

[[gnu::noinline]] Done Access::run(Guard& guard, Way way, Peer& peer, Locator::Found found,
                                   const SmallOperation& operation) {
  if (way == Way::mapped) return run_mapped(guard, peer, found.address.own_pointer(), operation);
  if (way != Way::message) return run(guard, way, peer, found, widened(operation));
  completion_.outbox_for(guard, peer).submit(operation, found.address);
  return Done::now;
}

Done Access::run(Guard& guard, Way way, Peer& peer, Locator::Found found, const Operation& operation) {
  if (way == Way::mapped) return run_mapped(guard, peer, found.address.own_pointer(), operation);
  if (const std::optional<Done> done =
          way == Way::message ? std::nullopt : try_directly(guard, way, peer, found, operation))
    return *done;
  const auto probe = found.place == Place::unchecked ? Outbox::Probe::yes : Outbox::Probe::no;
  const bool waits =
      completion_.outbox_for(guard, peer).submit(operation, found.address, hints_.bytes_per_lock(), probe);
  // The next accumulate may find one of the regions mapped, and must not overtake this one.
  if (found.spans_regions && is_atomic(operation.action)) completion_.flush(guard, peer, Level::remote);
  return waits ? Done::later : Done::now;
}

std::optional<Done> Access::try_directly(Guard& guard, Way way, Peer& peer, Locator::Found found,
                                         const Operation& operation) {
  const size_t granularity = hints_.bytes_per_lock();
  if (way == Way::rdma) {
    if (operation.bytes < thresholds.rdma.long_block) ++peer.outstanding.direct_calls;
    RdmaWay rdma{guard, peers_, epochs_, completion_, peer};
    if (!peers_.rdma(peer).state) return {};
    if (found.place != Place::unchecked) moment_of(peer).admits_silently ? rdma.admit() : admission_.admit(guard, peer);
    if (!rdma.transfer(found.address, operation, found.place)) return {};
    return operation.request ? Done::later : Done::now;
  }

  admission_.admit(guard, peer);
  if (way == Way::own_device) {
    guard.release();
    if (!ompi::accelerator()->run(operation, found.address, {&peer.state->accumulate_locks}, granularity))
      fail(Fault::other, "the accelerator cannot copy the window's memory at ", found.address);
    return Done::now;
  }
  if (operation.bytes < thresholds.shm.long_block_if_away && !operation.request &&
      peers_.team().engine().settings().progress_thread) {
    ++peer.outstanding.direct_calls;
    completion_.note_unflushed(peer);  // So that a flush resets the count.
  }
  const bool is_done = (way == Way::split_copy && split_copy(guard, completion_, peer, found.address, operation)) ||
                       copy_across(guard, peer, found.address, operation, granularity);
  return is_done ? std::optional(Done::now) : std::nullopt;
}

}  // namespace farside
