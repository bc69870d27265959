// Puts, gets and atomics: the epoch, the bounds, and then the route.
#include "osc/window/window.hpp"

namespace farside {
namespace {

// From this block length, cross-memory calls are quicker than the ring, whose two copies overlap. The target then
// copies half of a run.
constexpr uint64_t kLongBlock = 96 * kKiB;
// With more blocks, unless they are this long, it is quicker to wake a target that is away.
constexpr uint64_t kFewBlocks = 32;
constexpr uint64_t kLongBlockIfSlow = 16 * kKiB;
// After so many operations without a flush, a batch is quicker than further calls, even if the target must be woken.
constexpr uint32_t kFewCalls = 8;

// A message now and then makes this rank wait, which is how it learns that the cores are no longer shared.
constexpr uint32_t kLocksPerMessage = 64;

RemoteAddress resolve(const Peer& peer, int64_t displacement, Bounds bounds) {
  int64_t offset = 0;
  int64_t lower = 0;
  if (displacement < 0 || __builtin_mul_overflow(displacement, int64_t{peer.route.unit}, &offset) ||
      __builtin_add_overflow(offset, bounds.lower, &lower) || lower < 0 ||
      !peer.route.memory.contains({peer.route.memory.start + lower, bounds.size()})) {
    fail(Fault::range, "bytes ", bounds.lower, " to ", bounds.upper, " from displacement ", displacement, " (unit ",
         peer.route.unit, ") are outside the window of target ", peer.rank, ", whose size is ", peer.route.memory.size);
  }
  return peer.route.memory.start + offset;
}

}  // namespace

bool Window::perform(int rank, int64_t displacement, const Operation& operation) {
  Guard guard = enter();
  Peer& target = open_access(guard, rank);
  if (operation.bytes == 0) return false;
  if (policy_.flavor == Flavor::dynamic) {
    return perform_dynamic(guard, target, RemoteAddress(static_cast<uint64_t>(displacement)), operation);
  }
  const RemoteAddress base = resolve(target, displacement, operation.target.bounds());
  const auto* mapped = std::get_if<Mapped>(&target.route.path);
  if (!mapped) return reach_unmapped(guard, target, base, operation, Outbox::Probe::no);

  count_operation(counts_.front(), operation);
  admit(guard, target);
  const size_t granularity = granularity_;
  guard.release();
  run_mapped(operation, displace(mapped->memory, static_cast<int64_t>(target.route.memory.offset_of(base))),
             mapped->state.accumulate_lock, granularity);
  return false;
}

bool Window::try_enqueue(int rank, int64_t displacement, const SmallOperation& operation) {
  if (!uses_messages_ || static_cast<uint32_t>(rank) >= size_) return false;
  Guard guard = enter();
  Peer* target = fast_->shortcut(rank).peer;
  if (counts_everything_ || loss_ || !target || !target->channel) return false;
  const bool is_first = !target->epoch.open || !target->epoch.messaged;
  if (is_first &&
      (std::holds_alternative<Mapped>(target->route.path) || std::holds_alternative<Accelerated>(target->route.path)))
    return false;
  if (target->rdma && !is_atomic(operation.action) && target->rdma->has_room_for_small()) return false;
  Outbox& outbox = target->channel->outbox();
  if (!outbox.is_gathering() && (!outbox.has_room() || is_slow_to_answer(*target))) return false;

  if (is_first) open_access(guard, rank);
  RemoteAddress address(static_cast<uint64_t>(displacement));
  if (policy_.flavor != Flavor::dynamic) {
    address = resolve(*target, displacement, {0, static_cast<int64_t>(operation.bytes)});
  } else if (target->state ? !target->has_cached({address, operation.bytes}) || target->region.memory : is_active()) {
    return false;
  }
  if (is_first) begin_messages(guard, *target);
  note_unflushed(*target);
  outbox.submit(operation, address);
  return true;
}

[[gnu::noinline]] Peer& Window::open_access(Guard& guard, int rank) {
  Peer& target = peer(rank);
  if (target.epoch.open) return target;
  if (touched_.contains(target)) {  // Another thread is opening it.
    await(guard, "another thread's lock", &target, [&] { return target.epoch.open; });
    return target;
  }
  if (access_ == Access::none) fail(Fault::sync, "no epoch is open for an operation on target ", rank);
  if (access_ == Access::lock) fail(Fault::sync, "target ", rank, " is not locked");
  if (access_ == Access::start && !target.in_start_group) {
    fail(Fault::sync, "target ", rank, " is not in the group of MPI_Win_start");
  }
  acquire(guard, target, {});
  return target;
}

void Window::admit(Guard& guard, Peer& peer) {
  if (peer.epoch.admitted) return;
  if (!all_have_entered_ || access_ == Access::start || !peer.state) await_entry(guard, peer);
  mark_admitted(peer);
}

void Window::mark_admitted(Peer& peer) {
  peer.epoch.admitted = true;
  if (!counts_everything_) fast_->shortcut(peer.rank).show();
}

// Waits until the peer has entered the epoch, as its executor would before running a command.
[[gnu::noinline]] void Window::await_entry(Guard& guard, Peer& peer) {
  if (!peer.state) {
    await_mark(guard, peer, begin_messages(guard, peer).ping());
  } else {
    if (!all_have_entered_)
      await(guard, "the fence", &peer, [&] {
        return reached(peer.state->fences.load(std::memory_order_acquire), static_cast<uint32_t>(fences_));
      });
    if (access_ == Access::start) {
      const Pairing& pairing = peer.state->pairing(team_->slot_of(team_->rank()));
      await(guard, "the post", &peer, [&] { return pairing.posted.load(std::memory_order_acquire) >= peer.starts; });
    }
  }
}

[[gnu::noinline]] Outbox& Window::begin_messages(Guard& guard, Peer& peer) {
  Outbox& outbox = outbox_with_room(guard, peer);
  if (!std::exchange(peer.epoch.messaged, true) && access_ == Access::start && !peer.epoch.admitted) {
    outbox.signal(Action::await_post, 0, peer.route.state.value());
  }
  note_unflushed(peer);
  return outbox;
}

bool Window::reach_unmapped(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation,
                            Outbox::Probe probe) {
  count_operation(counts_for(peer), operation);
  if (peer.rank == team_->rank()) return perform_on_own_device(guard, peer, base, operation);
  if (!std::holds_alternative<NonAccelerated>(peer.route.path) &&
      (channel(peer).endpoint().memory() ? try_remote_memory(guard, peer, base, operation)
                                         : !peer.state && try_rdma(guard, peer, base, operation))) {
    return false;
  }
  return begin_messages(guard, peer).submit(operation, base, granularity_, probe);
}

// Whether a cross-memory call beats a message even for a short block: the target is away, or it has to wait for a core
// while this rank holds a lock that others may want.
bool Window::is_slow_to_answer(const Peer& peer) const {
  Endpoint& endpoint = peer.channel->endpoint();
  const bool holds_up_others = access_ == Access::lock && cores_are_shared.load(std::memory_order_relaxed) &&
                               peer.epochs_closed % kLocksPerMessage != 0;
  return (holds_up_others || endpoint.peer_is_away()) && peer.direct_calls < kFewCalls && endpoint.memory();
}

// Carries the operation out here and now, where that is possible and beats a message.
bool Window::try_remote_memory(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation) {
  Endpoint& endpoint = channel(peer).endpoint();
  const bool is_slow = is_slow_to_answer(peer);
  if (operation.bytes < kLongBlock && !is_slow) return false;
  RemoteMemory* memory = endpoint.memory();
  // Without its state, only the target knows which regions of a dynamic window are attached.
  if (!peer.state && policy_.flavor == Flavor::dynamic) return false;
  if (peer.state && peer.state->has_device_memory.load(std::memory_order_acquire)) return false;
  const uint64_t blocks = operation.target.total_blocks();
  if (operation.bytes / blocks < (is_slow ? kLongBlockIfSlow : kLongBlock) && !(is_slow && blocks <= kFewBlocks))
    return false;

  if (operation.bytes < kLongBlockIfSlow && !operation.request && engine_.settings().progress_thread) {
    ++peer.direct_calls;
    note_unflushed(peer);  // So that a flush resets the count.
  }
  if (!is_atomic(operation.action)) {
    admit(guard, peer);
    if (!is_slow && !endpoint.peer_is_away() && share_copy(guard, peer, base, operation)) return true;
    guard.release();
    const bool copied = copy_remote(operation, *memory, base);
    guard.acquire();
    return copied;
  }

  // An accumulate needs the target's lock, and must not overtake those that went as messages.
  if (!is_slow || !peer.state || !peer.channel->outbox().is_idle()) return false;
  admit(guard, peer);
  const size_t granularity = granularity_;
  guard.release();
  const bool done = accumulate_remote(operation, *memory, base, peer.state->accumulate_lock, granularity);
  guard.acquire();
  return done;
}

// Lets the target copy the second half of a long run while this rank copies the first.
bool Window::share_copy(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation) {
  // Without its progress thread, a target that turns to computing would hold this call up.
  if (!operation.is_contiguous() || peer.channel->outbox().has_failed_delegation() ||
      !engine_.settings().progress_thread) {
    return false;
  }
  if (!peer.channel->endpoint().begin_long_copy()) return false;
  const bool puts = operation.action == Action::put;
  std::byte* local = puts ? operation.origin.start() : operation.result.start();
  const RemoteAddress remote = base + operation.target.bounds().lower;
  const auto theirs = static_cast<uint32_t>(std::min<uint64_t>(operation.bytes / 2, UINT32_MAX));
  const Shape ours = Shape::run(0, operation.bytes - theirs);

  Outbox& outbox = begin_messages(guard, peer);
  outbox.delegate(puts ? Action::pull : Action::push, remote + static_cast<int64_t>(ours.length), local + ours.length,
                  theirs);
  const uint64_t mark = outbox.flush();
  RemoteMemory& memory = *peer.channel->endpoint().memory();
  guard.release();
  const bool copied = puts ? memory.write(remote, ours, local) : memory.read(remote, ours, local);
  guard.acquire();
  await_mark(guard, peer, mark);
  return copied && !outbox.has_failed_delegation();
}

}  // namespace farside
