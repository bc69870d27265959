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
  if (now - last_watch_ < kWatchInterval || records_.empty()) return;
  last_watch_ = now;
  if (loss_ && give_up()) return;
  bool expects = now - last_long_wait_ < kWatchInterval;
  for (Peer* peer : with_channel_) {
    const bool is_awaited = now - peer->awaited_at <= kWatchInterval || peer->channel->outbox().expects_answer() ||
                            gate_->waits_for(peer->rank);
    if (loss_ ? !lends_to(*peer) : !is_awaited) continue;
    expects = true;
    if (team_->answers_pings(peer->rank)) ping(*peer);
  }
  if (expects) look_for_loss();
}

// Silence is counted in watches, not on the clock, so that a job can be suspended for any time.
void Window::ping(Peer& peer) {
  if (!std::exchange(peer.is_pinged, true))
    peer.channel->link().send_unordered(FrameKind::ping, HealthNote{}, engine_.agenda().aside);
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

void Window::receive_note(Peer& peer, FrameKind kind, HealthNote note) {
  if (kind == FrameKind::ping) {
    look_for_loss();
    return send_pong(peer);
  }
  peer.is_pinged = false;
  peer.lock_holder = note.lock_holder;
  if (static_cast<uint32_t>(note.lost) >= size_ || loss_) return;
  lose(note.lost,
       note.lost == peer.rank ? "it has failed to serve this window" : text("rank ", peer.rank, " has lost it"), false);
}

void Window::send_pong(Peer& peer) {
  const HealthNote note{loss_ ? loss_->rank : -1, channel(peer).waits_for_lock() ? state_->lock.last_holder() : -1};
  peer.channel->link().send_unordered(FrameKind::pong, note, engine_.agenda().aside);
}

// What was being served is half done, so the window is lost to all who use it here.
void Window::break_down(const Error& error) noexcept {
  for (Peer* peer : with_channel_) peer->channel->stop_serving();
  if (loss_) return;
  attempt([&] {
    lose(team_->rank(), text("while serving a peer: ", error.what()), false);
    for (Peer* peer : with_channel_) send_pong(*peer);
  });
}

// The window stays broken: what was under way may or may not have happened.
void Window::lose(int rank, const std::string& reason, bool is_gone) {
  if (Peer* peer = fast_->shortcut(rank).peer; is_gone && peer && peer->channel && lends_to(*peer))
    peer->channel->endpoint().abandon(reason);
  if (loss_) return;
  loss_ = {rank, reason};
  // A failed request has no way to carry this.
  trace::line("rank ", team_->rank(), " of ", title(), ": rank ", rank, " is unreachable: ", reason);
  give_up();
}

bool Window::lends_to(Peer& peer) const {
  return peer.channel->outbox().unsent().borrowing > 0 || (peer.rdma && peer.rdma->tally.borrowing > 0);
}

// Returns whether the program's buffers are its own again.
bool Window::give_up() {
  bool is_done = true;
  for (Peer* peer : with_channel_) is_done = peer->channel->outbox().give_up() && !lends_to(*peer) && is_done;
  return is_done;
}

void Window::reclaim_buffers() {
  Guard guard = enter();
  if (loss_) guard.wait_until([&] { return give_up(); }, [&](Clock::time_point now) { expect(nullptr, now); });
}

void Window::require_whole() const {
  if (loss_) fail(Fault::other, "rank ", loss_->rank, " is unreachable: ", loss_->reason);
}

void Window::require_alive(const Peer& peer, const Endpoint& endpoint) {
  if (!endpoint.failure().empty()) lose(peer.rank, endpoint.failure());
  require_whole();
}

}  // namespace farside
