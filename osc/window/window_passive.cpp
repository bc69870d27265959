// Passive-target epochs: locks and flushes.
#include <algorithm>

#include "osc/window/window.hpp"

namespace farside {
namespace {

void full_fence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace

void Window::require_free_to_lock(Access kind) const {
  if (hints_.no_locks) fail(Fault::sync, "the window cannot be locked, because its info has no_locks");
  if (kind != Access::lock || access_ != Access::lock) require_no_access_epoch("a lock");
}

// A lock by message rides on the first batch. A second lock must wait for it, or programs that lock in a fixed order
// could deadlock.
void Window::confirm_lazy_lock() {
  LazyLock& own = engine_.lazy_lock(threaded_);
  if (own.rank < 0) return;
  const LazyLock lazy = std::exchange(own, {});
  Guard guard(engine_);
  guard.wait_until([&] { return engine_.confirm(lazy); });
}

bool Window::confirm(const LazyLock& lock) {
  Peer& target = peer(lock.rank);
  if (loss_ || target.epochs_closed != lock.serial) return true;
  Outbox& outbox = target.channel->outbox();
  if (!target.epoch.lock_mark) target.epoch.lock_mark = outbox.flush();
  return outbox.has_reached(*target.epoch.lock_mark);
}

// Opens the current epoch to the peer.
void Window::acquire(Guard& guard, Peer& peer, std::optional<LockMode> mode) {
  touched_.add(peer);
  if (mode) {
    const Hold hold = peer.locking == Locking::cpu ? peer.state->lock.try_acquire(*mode) : Hold::none;
    peer.epoch.lock = hold != Hold::none ? hold : acquire_slowly(guard, peer, *mode);
    if (peer.locking == Locking::cpu) peer.state->lock.note_holder(team_->rank());
    if (mode == LockMode::exclusive) ++exclusive_locks_;
  }
  peer.epoch.open = true;
  fast_->shortcut(peer.rank).open.store(true, std::memory_order_release);
}

Hold Window::acquire_slowly(Guard& guard, Peer& peer, LockMode mode) {
  if (peer.locking == Locking::nic) return lock_by_nic(guard, peer, mode);
  if (peer.locking == Locking::cpu) {
    LockAttempt attempt(mode, exclusive_locks_ > 0);
    Hold hold = attempt.advance(peer.state->lock, *gate_, Clock::now());
    if (hold != Hold::none) return hold;
    ++counts_for(peer)[Counter::lock_waits];
    await(guard, kWaitsForLock, &peer, [&] {
      return hold != Hold::none || (hold = attempt.advance(peer.state->lock, *gate_, Clock::now())) != Hold::none;
    });
    return hold;
  }
  signal(guard, peer, Action::lock, static_cast<uint32_t>(mode) + (exclusive_locks_ > 0 ? kHoldsAnother : 0));
  note_unflushed(peer);
  engine_.lazy_lock(threaded_) = {token_, peer.rank, peer.epochs_closed};
  return mode == LockMode::shared ? Hold::shared : Hold::exclusive;
}

// The progress thread reads none of what this sets.
void Window::adopt_lone_lock() {
  const FastPath::LoneLock lone = fast_->hand_over_lone_lock();
  if (lone.rank < 0) return;
  Peer& target = *fast_->shortcut(lone.rank).peer;
  access_ = Access::lock;
  touched_.add(target);
  target.epoch = {.open = true, .admitted = true, .lock = lone.hold};
  if (lone.hold != Hold::shared) ++exclusive_locks_;
}

void Window::lock(int rank, LockMode mode, bool no_check) {
  confirm_lazy_lock();
  Guard guard = enter();
  Peer& target = peer(rank);
  require_free_to_lock(Access::lock);
  if (touched_.contains(target)) fail(Fault::sync, "target ", rank, " is locked already");
  access_ = Access::lock;
  acquire(guard, target, no_check ? std::nullopt : std::optional(mode));
  if (fast_->shortcut(rank).mapped_size > 0) admit(guard, target);
  update_flush_is_trivial();
}

void Window::lock_all(bool no_check) {
  confirm_lazy_lock();
  Guard guard = enter();
  require_free_to_lock(Access::lock_all);
  access_ = Access::lock_all;
  if (!no_check) {
    Gate::Entry entry = gate_->request(GateSide::lock_all, true);
    await(guard, "the exclusive locks", &peer(0), [&] { return gate_->advance(entry, Clock::now()); });
    is_in_gate_ = true;
  }
  update_flush_is_trivial();
}

void Window::begin_release(Guard& guard, Peer& peer) {
  await_rdma(guard, peer, Completion::remote);
  const bool by_message = peer.epoch.lock != Hold::none && peer.locking == Locking::message;
  if (!by_message && !unflushed_.contains(peer)) return;
  Outbox& outbox = outbox_with_room(guard, peer);
  const bool was_idle = outbox.is_idle();
  if (by_message) outbox.signal(Action::unlock, 0, peer.route.state.value());
  if (was_idle) return outbox.ship();
  peer.epoch.release_mark = outbox.flush();
}

void Window::end_release(Guard& guard, Peer& peer) {
  if (peer.epoch.release_mark) await_mark(guard, peer, *peer.epoch.release_mark);
  if (peer.epoch.lock == Hold::none) {
    full_fence();
  } else if (peer.locking == Locking::cpu) {
    peer.state->lock.release(peer.epoch.lock);
  } else if (peer.locking == Locking::nic) {
    unlock_by_nic(guard, peer);
  } else {
    await_sent(guard, peer);
    LazyLock& lazy = engine_.lazy_lock(threaded_);
    if (lazy == LazyLock{token_, peer.rank, peer.epochs_closed}) lazy = {};
    full_fence();
  }
  if (peer.epoch.lock == Hold::gated) leave_gate(guard);
  if (peer.epoch.lock == Hold::gated || peer.epoch.lock == Hold::exclusive) --exclusive_locks_;
  close_access(peer);
}

void Window::leave_gate(Guard& guard) {
  gate_->leave();
  await(guard, "the gate", &peer(0), [&] { return gate_->has_sent_all(); });
}

void Window::unlock(int rank) {
  Guard guard = enter();
  Peer& target = peer(rank);
  if (access_ != Access::lock || !target.epoch.open) fail(Fault::sync, "target ", rank, " is not locked");
  if (target.channel || target.rdma) begin_release(guard, target);
  if (target.epoch.admitted && target.locking == Locking::cpu) {
    fast_->shortcut(rank).lock = &target.state->lock;
    fast_->shortcut(rank).fences_left = fences_;
  }
  end_release(guard, target);
  if (touched_.empty()) {
    access_ = Access::none;
    if (!threaded_ && !hints_.no_locks && !counts_everything_)
      fast_->allow_lone_lock(fences_, engine_.lazy_lock(false));
  }
  update_flush_is_trivial();
  report_refusal();
}

void Window::unlock_all() {
  Guard guard = enter();
  if (access_ != Access::lock_all) fail(Fault::sync, "MPI_Win_unlock_all is called without MPI_Win_lock_all");
  const std::vector<Peer*>& peers = touched_.all();
  if (peers.empty()) full_fence();
  for (size_t i = 0; uses_messages_ && i < peers.size(); ++i) begin_release(guard, *peers[i]);
  while (!peers.empty()) end_release(guard, *peers.back());
  if (std::exchange(is_in_gate_, false)) leave_gate(guard);
  access_ = Access::none;
  update_flush_is_trivial();
  report_refusal();
}

uint64_t Window::begin_flush(Guard& guard, Peer& peer, Completion completion) {
  Outbox& outbox = peer.channel->outbox();
  await(guard, "the receipts", &peer, [&] { return !outbox.is_in_transfer(); });
  return completion == Completion::remote ? outbox.flush() : outbox.flush_local();
}

void Window::end_flush(Guard& guard, Peer& peer, uint64_t mark, Completion completion) {
  Outbox& outbox = peer.channel->outbox();
  await_mark(guard, peer, mark);
  if (completion == Completion::local) {
    await(guard, "the attention", &peer, [&] { return outbox.unsent().borrowing == 0; });
  }
  await_rdma(guard, peer, completion);
  peer.direct_calls = 0;
  if (outbox.is_idle() && (!peer.rdma || peer.rdma->tally.pending == 0)) unflushed_.remove(peer);
  collect_refusal(peer);
}

void Window::flush(int rank, Completion completion) {
  Guard guard = enter();
  Peer& target = peer(rank);
  if (access_ != Access::lock_all && (access_ != Access::lock || !touched_.contains(target))) {
    fail(Fault::sync, "target ", rank, " is flushed without being locked");
  }
  ++counts_for(target)[Counter::flushes];
  if (unflushed_.contains(target)) {
    end_flush(guard, target, begin_flush(guard, target, completion), completion);
    update_flush_is_trivial();
    report_refusal();
  }
}

void Window::flush_all(Completion completion) {
  Guard guard = enter();
  if (access_ != Access::lock_all && access_ != Access::lock) fail(Fault::sync, "the window is flushed without a lock");
  if (counts_everything_) {
    for (const Peer* peer : touched_.all()) ++counts_for(*peer)[Counter::flushes];
  }
  std::vector<std::pair<Peer*, uint64_t>> flushes;
  for (Peer* peer : unflushed_.all()) flushes.emplace_back(peer, 0);
  for (auto& [peer, mark] : flushes) mark = begin_flush(guard, *peer, completion);
  for (const auto& [peer, mark] : flushes) end_flush(guard, *peer, mark, completion);
  update_flush_is_trivial();
  report_refusal();
}

// A program that syncs is mostly waiting for a peer's store, which may lie in a frame.
void Window::sync() {
  if (uses_messages_) engine_.poll();
  full_fence();
}

}  // namespace farside
