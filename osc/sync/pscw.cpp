#include "osc/sync/pscw.hpp"

namespace farside {
namespace {

bool has_completed(const Peer& origin) {
  return origin.exposure->completed.load(std::memory_order_acquire) >= origin.pscw.posts;
}

}  // namespace

void PscwSync::translate(std::span<const uint64_t> group, std::vector<Peer*>& peers) {
  peers.clear();
  for (const uint64_t name : group) {
    const int rank = peers_.team().rank_of(name);
    if (rank < 0) fail(Fault::group, "member ", peers.size(), " of the group is not a rank of the window");
    peers.push_back(&peers_[rank]);
  }
}

// No message: an origin's commands wait here until the post, and neighbours watch the counter.
void PscwSync::post(std::span<const uint64_t> group) {
  if (is_exposed_) fail(Fault::sync, "MPI_Win_post is called twice without MPI_Win_wait");
  translate(group, post_group_);
  is_exposed_ = true;
  for (Peer* peer : post_group_) peer->exposure->posted.store(++peer->pscw.posts, std::memory_order_release);
  if (!peers_.with_channel().empty()) peers_.team().engine().resume_parked();
}

void PscwSync::start(Guard& guard, std::span<const uint64_t> group) {
  if (is_started_) fail(Fault::sync, "MPI_Win_start is called twice without MPI_Win_complete");
  const bool overlaps = admission_.require_no_epoch("MPI_Win_start", Slip::overlapping_epochs);
  translate(group, start_group_);
  is_started_ = true;
  if (epochs_.is_active()) completion_.end_active_epoch(guard);
  if (!epochs_.is_passive()) epochs_.begin(EpochKind::start);
  for (Peer* peer : start_group_) peer->pscw = {true, peer->pscw.starts + 1, peer->pscw.posts};
  for (Peer* peer : start_group_) {
    // A lock may have admitted the target already.
    overlaps ? admission_.await_entry(guard, *peer) : admission_.admit_pointer(guard, *peer);
  }
}

void PscwSync::complete(Guard& guard) {
  if (!is_started_) fail(Fault::sync, "MPI_Win_complete is called without MPI_Win_start");
  for (Peer* peer : start_group_) {
    completion_.await_rdma(guard, *peer, Level::remote);
    if (peer->state && (!peer->channel || peer->channel->outbox().is_idle())) {
      peers_.pairing_at(*peer).completed.store(peer->pscw.starts, std::memory_order_release);
    } else {
      admission_.open(guard, peer->rank).outstanding.messaged = true;
      completion_.signal(guard, *peer, Action::complete);
      Completion::ship(*peer);
    }
    peer->pscw.in_start_group = false;
  }
  is_started_ = false;
  if (epochs_.kind() == EpochKind::start) completion_.end_active_epoch(guard);
  completion_.throw_targets_error();
}

bool PscwSync::exposure_has_ended() {
  while (!post_group_.empty() && has_completed(*post_group_.back())) post_group_.pop_back();
  is_exposed_ = !post_group_.empty();
  return !is_exposed_;
}

void PscwSync::wait(Guard& guard) {
  if (!is_exposed_) fail(Fault::sync, "MPI_Win_wait is called without MPI_Win_post");
  while (!exposure_has_ended()) {
    Peer* origin = post_group_.back();
    health_.await(guard, Wait::For::complete, origin, [&] { return has_completed(*origin); });
  }
}

bool PscwSync::test(Guard& guard) {
  if (!is_exposed_) fail(Fault::sync, "MPI_Win_test is called without MPI_Win_post");
  if (exposure_has_ended()) return true;
  guard.release();
  ompi::progress();
  guard.acquire();
  if (exposure_has_ended()) return true;
  health_.expect(post_group_.back(), Clock::now());
  health_.throw_if_peer_lost();
  return false;
}

}  // namespace farside
