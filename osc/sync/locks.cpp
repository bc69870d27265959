#include "osc/sync/locks.hpp"

#include "osc/sync/nic_lock.hpp"

namespace farside {

void Locks::await_lazy_lock(std::optional<int> unless_of_rank) {
  if (lazy_lock().rank < 0 || (lazy_lock().rank == unless_of_rank && lazy_lock().token == peers_.token())) return;
  const LazyLock lazy = std::exchange(lazy_lock(), {});
  Engine& engine = peers_.team().engine();
  Guard guard(engine);
  guard.wait_until([&] { return engine.confirm(lazy); });
}

bool Locks::confirm(const LazyLock& lock) {
  Peer& peer = peers_[lock.rank];
  if (health_.has_lost_peer() || peer.epochs_closed != lock.serial) return true;
  if (!peer.outstanding.lock_mark) {
    peer.outstanding.lock_mark = peer.channel->outbox().flush();
    confirming_ = {Wait::For::lock, &peer};
  }
  attempt([&] { health_.check(confirming_, Clock::now()); });  // A loss is for this window's own calls to report.
  return peer.channel->outbox().has_reached(*peer.outstanding.lock_mark);
}

Hold Locks::acquire(Guard& guard, Peer& peer, LockMode mode, bool holds_another) {
  if (peer.reach.lock == LockWay::nic)
    return wait_for(guard, peer, NicLock{guard, completion_, peers_.gate(), peer, peers_.rdma(peer)},
                    {mode, holds_another});
  if (peer.reach.lock == LockWay::cpu) {
    Hold hold = peer.state->lock.try_acquire(mode);
    if (hold == Hold::none) hold = wait_for(guard, peer, peer.state->lock, {mode, holds_another});
    peer.state->lock.note_holder(peers_.own_rank());
    return hold;
  }
  completion_.signal(guard, peer, Action::lock, static_cast<uint32_t>(mode) + (holds_another ? kHoldsAnother : 0));
  completion_.note_unflushed(peer);
  lazy_lock() = {peers_.token(), peer.rank, peer.epochs_closed};
  return mode == LockMode::shared ? Hold::shared : Hold::exclusive;
}

template <class Lock>
[[gnu::noinline]] Hold Locks::wait_for(Guard& guard, Peer& peer, Lock&& lock, LockAttempt attempt) {
  Hold hold = Hold::none;
  const auto is_held = [&] {
    return hold != Hold::none || (hold = attempt.advance(lock, peers_.gate(), Clock::now())) != Hold::none;
  };
  if (is_held()) return hold;
  observer_.count(peer, Counter::lock_waits);
  health_.await(guard, Wait::For::lock, &peer, is_held);
  return hold;
}

void Locks::begin_release(Guard& guard, Peer& peer, Hold held) {
  completion_.await_rdma(guard, peer, Level::remote);
  const bool by_message = held != Hold::none && peer.reach.lock == LockWay::message;
  if (!by_message && !Completion::is_unflushed(peer)) return;
  Outbox& outbox = completion_.outbox_with_room(guard, peer);
  const bool was_idle = outbox.is_idle();
  if (by_message) outbox.signal(Action::unlock, 0, peer.route.state.value());
  if (was_idle) return outbox.ship();
  peer.outstanding.unlock_mark = outbox.flush();
}

void Locks::end_release(Guard& guard, Peer& peer, Hold held) {
  if (peer.outstanding.unlock_mark) completion_.await_mark(guard, peer, *peer.outstanding.unlock_mark);
  if (held == Hold::none) return;
  if (peer.reach.lock == LockWay::cpu) {
    peer.state->lock.release(held);
  } else if (peer.reach.lock == LockWay::nic) {
    NicLock{guard, completion_, peers_.gate(), peer, *peer.rdma}.release(held);
  } else {
    completion_.await_sent(guard, peer);
    if (lazy_lock() == LazyLock{peers_.token(), peer.rank, peer.epochs_closed}) lazy_lock() = {};
  }
  if (held == Hold::gated) leave_gate(guard);
}

void Locks::enter_gate(Guard& guard) {
  Gate::Entry entry = peers_.gate().request(GateSide::lock_all, true);
  health_.await(guard, Wait::For::gate, &peers_[0], [&] { return peers_.gate().advance(entry); });
}

void Locks::leave_gate(Guard& guard) {
  peers_.gate().leave();
  health_.await(guard, Wait::For::send, &peers_[0], [&] { return peers_.gate().has_sent_all(); });
}

}  // namespace farside
