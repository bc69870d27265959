// Long waits: saying what they wait for, and ending them when a peer is lost.
//
// A neighbour is lost when its process is gone, and any peer when its btl says so. A peer that is waited for also gets
// a ping, which its progress thread answers however long the program computes. The answer passes on any loss that the
// peer knows of, since it may be waiting for the lost rank itself.
#include "common/trace.hpp"
#include "osc/window/window.hpp"

namespace farside {

void Window::keep_vigil(Vigil& vigil, Clock::time_point now) {
  if (!vigil.since) vigil.since = now;
  if (now - *vigil.since > kWatchInterval) expect(vigil.peer, now);
  require_whole();

  const int32_t patience = engine_.settings().stall_seconds;
  if (vigil.has_spoken || patience == 0 || now - *vigil.since < std::chrono::seconds(patience)) return;
  vigil.has_spoken = true;
  const Peer* peer = vigil.peer;
  int holder = peer ? peer->lock_holder : -1;
  if (peer && vigil.what == kWaitsForLock) holder = peer->state->lock.last_holder();
  trace::line("rank ", team_->rank(), " of ", title(), " has waited ", patience, " s for ",
              holder >= 0 ? kWaitsForLock : vigil.what, peer ? text(" of rank ", peer->rank) : "",
              holder >= 0 ? text(", last taken by rank ", holder) : "");
}

// `peer` may be null.
void Window::expect(Peer* peer, Clock::time_point now) {
  last_long_wait_ = now;
  if (peer && peer->rank != team_->rank()) {
    if (uses_messages_) channel(*peer);
    peer->awaited_at = now;
  }
  watch(now);
}

void Window::watch(Clock::time_point now) {
  if (now - last_watch_ < kWatchInterval || records_.empty() || loss_) return;
  last_watch_ = now;
  bool expects = now - last_long_wait_ < kWatchInterval;
  for (Peer* peer : with_channel_) {
    if (now - peer->awaited_at > kWatchInterval && !peer->channel->outbox().expects_answer()) continue;
    expects = true;
    if (team_->answers_pings(peer->rank)) ping(*peer);
  }
  if (expects) look_for_loss();
}

// Silence is counted in watches, not on the clock, so that a job can be suspended for any time.
void Window::ping(Peer& peer) {
  if (!std::exchange(peer.is_pinged, true)) peer.channel->link().send_aside(FrameKind::ping, 0, 0);
  const int32_t timeout = engine_.settings().timeout_seconds;
  if (timeout > 0 && ++peer.silent_watches > int64_t{timeout} * kWatchesPerSecond &&
      !team_->is_on_this_host(peer.rank)) {
    lose(peer.rank, text("it has not answered for ", timeout, " s (osc_farside_timeout_seconds)"));
  }
}

// MPI_Session_finalize waits for nobody, so while the window closes, only a rank that is waited for must be there.
bool Window::needs(int rank) const {
  if (!is_closing_) return true;
  const Peer* peer = fast_->shortcut(rank).peer;
  return peer && Clock::now() - peer->awaited_at < kWatchInterval;
}

void Window::look_for_loss() {
  for (const int rank : team_->sharers()) {
    if (rank != team_->rank() && needs(rank) && team_->neighbour(rank).has_ended()) lose(rank, "its process has ended");
  }
  for (const Peer* peer : with_channel_) {
    const std::string& failure = peer->channel->endpoint().failure();
    if (!failure.empty() && needs(peer->rank)) lose(peer->rank, failure);
  }
}

// Both numbers of a pong are ranks plus one, or zero: the one that is lost, and the one whose lock is in the way.
void Window::receive_aside(Peer& peer, const FrameHeader& header) {
  if (header.kind == FrameKind::ping) {
    look_for_loss();
    const int holder = channel(peer).waits_for_lock() ? state_->lock.last_holder() : -1;
    peer.channel->link().send_aside(FrameKind::pong, loss_ ? static_cast<uint32_t>(loss_->rank) + 1 : 0,
                                    static_cast<uint32_t>(holder + 1));
    return;
  }
  peer.is_pinged = false;
  peer.lock_holder = static_cast<int>(std::min(header.fences, size_)) - 1;
  if (header.mark > 0 && header.mark <= size_)
    lose(static_cast<int>(header.mark) - 1, text("rank ", peer.rank, " has lost it"));
}

// The window stays broken: what was under way may or may not have happened.
void Window::lose(int rank, const std::string& reason) {
  if (loss_) return;
  loss_ = {rank, reason};
  // A failed request has no way to carry this.
  trace::line("rank ", team_->rank(), " of ", title(), ": rank ", rank, " is unreachable: ", reason);
  for (Peer* peer : with_channel_) peer->channel->outbox().give_up();
}

void Window::require_whole() const {
  if (loss_) fail(Fault::other, "rank ", loss_->rank, " is unreachable: ", loss_->reason);
}

void Window::require_alive(const Peer& peer, const Endpoint& endpoint) {
  if (!endpoint.failure().empty()) lose(peer.rank, endpoint.failure());
  require_whole();
}

}  // namespace farside
