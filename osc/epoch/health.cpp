#include "osc/epoch/health.hpp"

#include "common/trace.hpp"

namespace farside {
namespace {

constexpr std::array kWaitNames{"the lock of",
                                "exclusive locks to end, as counted by",
                                "the post of",
                                "the complete of",
                                "the fence of",
                                "the flush of",
                                "room in the flow window to",
                                "the btl to send to"};

// In place of a lost rank, in a pong that no ping has asked for.
constexpr int32_t kLockIsBusy = -2;

// Whether a btl still uses a buffer of the program's for the peer.
bool is_lent_to(const Peer& peer) {
  return peer.channel->outbox().unsent().borrowing > 0 || (peer.rdma && peer.rdma->has_outstanding(Level::local));
}

}  // namespace

void Health::check(Wait& wait, Clock::time_point now) {
  if (!wait.since) wait.since = now;
  if (!wait.has_timer && observer_.is_timing())
    observer_.note_wait(wait.peer, std::exchange(wait.timed_until, now).value_or(now), now, false, false);
  if (now - *wait.since > kWatchInterval) expect(wait.peer, now);
  throw_if_peer_lost();

  const int32_t patience = peers_.team().engine().settings().stall_seconds;
  if (wait.has_spoken || patience == 0 || now - *wait.since < std::chrono::seconds(patience)) return;
  wait.has_spoken = true;
  const Peer* peer = wait.peer;
  int holder = peer ? peer->liveness.lock_holder : -1;
  if (peer && peer->state && wait.what == Wait::For::lock) holder = peer->state->lock.last_holder();
  trace::line(observer_.who(), " has waited ", patience, " s for ",
              kWaitNames[static_cast<size_t>(holder >= 0 ? Wait::For::lock : wait.what)],
              peer ? text(" rank ", peer->rank) : " other ranks",
              holder >= 0 ? text(", last taken by rank ", holder) : "");
}

void Health::expect(Peer* peer, Clock::time_point now) {
  last_long_wait_ = now;
  if (peer && peer->rank != peers_.own_rank()) {
    if (lock_.uses_messages) peers_.channel(*peer);
    peer->liveness.awaited_at = now;
  }
  watch(now);
}

void Health::watch(Clock::time_point now) {
  if (now - last_watch_ < kWatchInterval) return;
  last_watch_ = now;
  if (loss_ && give_up()) return;
  bool expects = now - last_long_wait_ < kWatchInterval;
  for (Peer* peer : peers_.with_channel()) {
    const bool is_awaited = now - peer->liveness.awaited_at <= kWatchInterval ||
                            peer->channel->outbox().expects_answer() || is_lent_to(*peer) ||
                            peers_.gate().waits_for(peer->rank);
    if (loss_ ? !is_lent_to(*peer) : !is_awaited) continue;
    expects = true;
    if (peers_.team().answers_pings(peer->rank)) ping(*peer);
  }
  if (expects) look_for_loss();
}

// Silence is counted in watches, not on the clock, so that a job can be suspended for any time.
void Health::ping(Peer& peer) {
  Engine& engine = peers_.team().engine();
  if (!std::exchange(peer.liveness.is_pinged, true))
    peer.channel->link().send_unordered(FrameKind::ping, HealthNote{}, engine.agenda().aside);
  const int32_t timeout = engine.settings().timeout_seconds;
  if (timeout > 0 && ++peer.liveness.silent_watches > int64_t{timeout} * kWatchesPerSecond &&
      !peers_.team().is_on_this_host(peer.rank))
    declare_gone(peer.rank, text("it has not answered for ", timeout, " s (osc_farside_timeout_seconds)"));
}

void Health::look_for_loss() {
  // MPI_Session_finalize waits for nobody, so while the window closes, only a rank that is waited for must be there.
  const auto needs = [&](const Peer* peer) {
    return !is_closing_ || (peer && Clock::now() - peer->liveness.awaited_at < kWatchInterval);
  };
  for (const int rank : peers_.team().sharers()) {
    if (rank != peers_.own_rank() && needs(peers_.known(rank)) && peers_.team().neighbour(rank).has_ended())
      declare_gone(rank, "its process has ended");
  }
  for (const Peer* peer : peers_.with_channel()) {
    const std::string failure = peer->channel->endpoint().failure();
    if (!failure.empty() && needs(peer)) declare_gone(peer->rank, failure);
  }
}

void Health::check_endpoint(const Peer& peer, const Endpoint& endpoint) {
  if (is_closing_) return;
  if (!endpoint.failure().empty()) lose(peer.rank, endpoint.failure());
  throw_if_peer_lost();
}

void Health::receive(Peer& peer, FrameKind kind, HealthNote note) {
  if (kind == FrameKind::ping) {
    look_for_loss();
    return send_pong(peer);
  }
  if (note.lost == kLockIsBusy) return observer_.note_busy_lock(peer);
  peer.liveness.is_pinged = false;
  peer.liveness.lock_holder = note.lock_holder;
  if (note.lost < 0 || note.lost >= peers_.team().size()) return;
  lose(note.lost,
       note.lost == peer.rank ? "it has failed to serve this window" : text("rank ", peer.rank, " has lost it"));
}

void Health::tell_of_busy_lock(Peer& origin) {
  peers_.channel(origin).link().send_unordered(FrameKind::pong, HealthNote{.lost = kLockIsBusy},
                                               peers_.team().engine().agenda().aside);
}

void Health::send_pong(Peer& peer) {
  Channel& channel = peers_.channel(peer);
  const int holder = channel.waits_for_lock() ? peers_.state_of(peers_.own_rank())->lock.last_holder() : -1;
  channel.link().send_unordered(FrameKind::pong, HealthNote{loss_ ? loss_->rank : -1, holder},
                                peers_.team().engine().agenda().aside);
}

// What was being served is half done, so the window is lost to all who use it here.
void Health::break_down(const Error& error) noexcept {
  for (Peer* peer : peers_.with_channel()) peer->channel->stop_serving();
  if (loss_) return;
  attempt([&] {
    lose(peers_.own_rank(), text("while serving a peer: ", error.what()));
    for (Peer* peer : peers_.with_channel()) send_pong(*peer);
  });
}

void Health::declare_gone(int rank, const std::string& reason) {
  if (const Peer* peer = peers_.known(rank); peer && peer->channel && is_lent_to(*peer))
    peer->channel->endpoint().abandon(reason);
  lose(rank, reason);
}

// The window stays broken: what was under way may or may not have happened.
void Health::lose(int rank, const std::string& reason) {
  if (loss_) return;
  loss_ = {rank, reason};
  trace::line(observer_.who(), ": rank ", rank, " is unreachable: ", reason);  // A failed request cannot carry this.
  give_up();
}

// Returns whether the program's buffers are its own again.
bool Health::give_up() {
  bool is_done = true;
  for (Peer* peer : peers_.with_channel()) is_done = peer->channel->outbox().give_up() && !is_lent_to(*peer) && is_done;
  return is_done;
}

void Health::reclaim_buffers(Guard& guard) {
  if (loss_) guard.wait_until([&] { return give_up(); }, [&](Clock::time_point now) { expect(nullptr, now); });
}

}  // namespace farside
