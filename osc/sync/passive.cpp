#include "osc/sync/passive.hpp"

namespace farside {

void PassiveSync::begin(Guard& guard, EpochKind kind) {
  if (hints_.no_locks && !admission_.tolerates(Slip::lock_despite_no_locks))
    fail(Fault::sync, "the window cannot be locked, because its info has no_locks");
  if (epochs_.is_passive() && (kind != EpochKind::lock || epochs_.kind() != kind))
    fail(Fault::sync, kind == EpochKind::lock ? "MPI_Win_lock" : "MPI_Win_lock_all",
         " is not allowed while the window is locked");
  if (epochs_.is_active() && admission_.require_no_epoch("a lock", Slip::overlapping_epochs))
    completion_.end_active_epoch(guard);
  epochs_.begin(kind);
}

void PassiveSync::close(Peer& peer) {
  if (peer.reach.lock == LockWay::cpu && allows_quick_locks()) epochs_.allow_quick_lock(peer);
  completion_.close(peer);
}

void PassiveSync::lock(Guard& guard, int rank, std::optional<LockMode> mode) {
  Peer& peer = peers_[rank];
  begin(guard, EpochKind::lock);
  if (epochs_.stage(rank) != Stage::closed) fail(Fault::sync, "target ", rank, " is locked already");
  const bool holds_another = epochs_.first_open() != nullptr;
  epochs_.begin_opening(peer);
  epochs_.open(peer, mode ? locks_.acquire(guard, peer, *mode, holds_another) : Hold::none);
  if (epochs_[rank].mapped_size > 0) admission_.admit(guard, peer);
}

void PassiveSync::unlock(Guard& guard, int rank) {
  Peer& peer = peers_[rank];
  if (epochs_.kind() != EpochKind::lock || epochs_.stage(rank) < Stage::open)
    fail(Fault::sync, "target ", rank, " is not locked");
  const Hold held = epochs_[rank].held;
  locks_.begin_release(guard, peer, held);
  locks_.end_release(guard, peer, held);
  if (held == Hold::none || peer.reach.lock == LockWay::message) std::atomic_thread_fence(std::memory_order_seq_cst);
  close(peer);
  if (!epochs_.first_open()) epochs_.end();
  completion_.throw_targets_error();
}

void PassiveSync::lock_all(Guard& guard, bool checks) {
  begin(guard, EpochKind::lock_all);
  if (checks) locks_.enter_gate(guard);
  epochs_.set_in_gate(checks);
}

void PassiveSync::unlock_all(Guard& guard) {
  if (epochs_.kind() != EpochKind::lock_all) fail(Fault::sync, "MPI_Win_unlock_all is called without MPI_Win_lock_all");
  for (Peer* peer = epochs_.first_open(); peer; peer = epochs_.next_open(*peer))
    locks_.begin_release(guard, *peer, Hold::none);
  while (Peer* peer = epochs_.first_open()) {
    locks_.end_release(guard, *peer, Hold::none);
    close(*peer);
  }
  if (!epochs_.is_in_gate() || !peers_[0].state) std::atomic_thread_fence(std::memory_order_seq_cst);
  if (epochs_.is_in_gate()) locks_.leave_gate(guard);
  if (allows_quick_locks() && peers_[0].state) epochs_.allow_quick_lock_all(peers_[0].state->gate);
  epochs_.end();
  completion_.throw_targets_error();
}

void PassiveSync::flush(Guard& guard, int rank, Level level) {
  Peer& peer = peers_[rank];
  if (epochs_.kind() != EpochKind::lock_all &&
      (epochs_.kind() != EpochKind::lock || epochs_.stage(rank) == Stage::closed) &&
      !admission_.tolerates(Slip::flush_without_lock))
    fail(Fault::sync, "target ", rank, " is flushed without being locked");
  observer_.count(peer, Counter::flushes);
  completion_.flush(guard, peer, level);
  completion_.throw_targets_error();
}

void PassiveSync::flush_all(Guard& guard, Level level) {
  if (!epochs_.is_passive() && !admission_.tolerates(Slip::flush_without_lock))
    fail(Fault::sync, "the window is flushed without a lock");
  for (Peer* peer = epochs_.first_open(); peer && observer_.is_on(); peer = epochs_.next_open(*peer))
    observer_.count(*peer, Counter::flushes);
  completion_.flush_all(guard, level);
  completion_.throw_targets_error();
}

}  // namespace farside
