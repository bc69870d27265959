// Active-target epochs: fence, and post/start/complete/wait.
#include <algorithm>

#include "osc/window/window.hpp"

namespace farside {
namespace {

// A round of a barrier signals one rank less than its radix, so up to that many ranks need one round.
constexpr uint64_t kRadixOnOneHost = 8;
constexpr uint64_t kRadixBetweenHosts = 4;

bool has_completed(const Peer& origin) {
  return origin.exposure->completed.load(std::memory_order_acquire) >= origin.posts;
}

void ship(Peer& peer) {
  if (peer.epoch.needs_receipt) {
    peer.channel->outbox().flush();
  } else {
    peer.channel->outbox().ship();
  }
}

}  // namespace

// A fence opens an epoch only if an operation follows.
void Window::require_no_access_epoch(const char* call) const {
  if (access_ == Access::none || (access_ == Access::fence && touched_.empty())) return;
  constexpr std::array<const char*, 5> kOpeners{"", "MPI_Win_fence", "MPI_Win_start", "MPI_Win_lock",
                                                "MPI_Win_lock_all"};
  fail(Fault::sync, call, " is not allowed inside the epoch opened by ", kOpeners[static_cast<size_t>(access_)]);
}

void Window::fence(bool no_precede, bool no_succeed) {
  Guard guard = enter();
  if (no_precede || access_ != Access::fence) {
    require_no_access_epoch(no_precede ? "a fence with MPI_MODE_NOPRECEDE" : "a fence");
  }
  if (exposed_) fail(Fault::sync, "a fence is not allowed inside the epoch opened by MPI_Win_post");

  for (Peer* peer : touched_.all()) await_rdma(guard, *peer, Completion::remote);
  barrier(guard);
  finish_active_access(guard);
  ++fences_;
  access_ = no_succeed ? Access::none : Access::fence;
  if (uses_messages_) {
    state_->fences.store(static_cast<uint32_t>(fences_), std::memory_order_release);
    engine_.resume_parked();
    await_pointers(guard);
  }
  report_refusal();
}

// Loads and stores through a pointer cannot wait for their target as operations do, so the epoch's opening does.
void Window::await_pointers(Guard& guard) {
  if (all_have_entered_ && access_ != Access::start) return;
  for (size_t i = 0; i < loaded_directly_.size(); ++i) {
    Peer& owner = peer(loaded_directly_[i]);
    if (owner.rank != team_->rank() && (access_ != Access::start || owner.in_start_group)) await_entry(guard, owner);
  }
}

uint64_t Window::radix() const { return team_->is_on_one_host() ? kRadixOnOneHost : kRadixBetweenHosts; }

uint64_t Window::distance_to(int rank) const {
  const int64_t ahead = int64_t{rank} - team_->rank();
  return static_cast<uint64_t>(ahead < 0 ? ahead + size_ : ahead);
}

Peer& Window::peer_at(uint64_t distance) {
  const uint64_t rank = static_cast<uint64_t>(team_->rank()) + distance;
  return peer(static_cast<int>(rank < size_ ? rank : rank - size_));
}

// A dissemination barrier. Each rank waits for every store into its own state, and so may free it afterwards.
//
// Operations that are messages go straight to their targets, each origin's followed by fence_end. The rounds carry
// notices that tell each rank how many of those to expect, one digit of the distance in each round. A target of the
// first round needs neither, because the round's own signal follows the operations.
void Window::barrier(Guard& guard) {
  FenceTally& tally = exposure_->fence;
  const uint32_t number = barriers_ + 1;  // Kept only at the end, so that a call that fails can be repeated.
  bool after_messages = false;
  for (Peer* peer : touched_.all()) {
    after_messages = after_messages || peer->epoch.messaged;
    if (!peer->epoch.messaged || distance_to(peer->rank) < radix()) continue;
    signal(guard, *peer, Action::fence_end, 0);
    ship(*peer);
    ++tally.notices[static_cast<uint32_t>(peer->rank)];
  }

  for (uint64_t step = 1; step < size_; step *= radix()) {
    const uint64_t end = std::min<uint64_t>(step * radix(), size_);
    for (uint64_t distance = step; distance < end; distance += step)
      announce(guard, peer_at(distance), step, Arrival::in(number, after_messages));
    for (uint64_t distance = step; distance < end; distance += step) {
      Peer& sender = peer_at(size_ - distance);
      await(guard, "the fence", &sender, [&] { return sender.exposure->arrival_for(number).is_in(number); });
      after_messages = after_messages || sender.exposure->arrival_for(number).is_after_messages();
    }
    for (uint64_t distance = step; uses_messages_ && distance < end; distance += step) {
      if (peer_at(distance).channel) await_sent(guard, peer_at(distance));
    }
  }

  barriers_ = number;
  all_have_entered_ = !after_messages;
  if (!after_messages) return;
  const auto own = tally.notices.find(static_cast<uint32_t>(team_->rank()));
  const uint32_t ends = own == tally.notices.end() ? 0 : own->second;
  await(guard, "the operations that end a fence", nullptr, [&] { return tally.ends >= ends; });
  tally = {};
}

// By a store, if there is no message for the signal to follow.
void Window::announce(Guard& guard, Peer& partner, uint64_t step, Arrival arrival) {
  std::map<uint32_t, uint32_t>& notices = exposure_->fence.notices;
  const auto is_for_partner = [&](const auto& notice) {
    return distance_to(static_cast<int>(notice.first)) % (step * radix()) == distance_to(partner.rank);
  };
  if (partner.state && !partner.epoch.messaged && std::none_of(notices.begin(), notices.end(), is_for_partner))
    return partner.state->pairing(team_->slot_of(team_->rank())).arrive(arrival);

  Outbox& outbox = outbox_with_room(guard, partner);
  std::erase_if(notices, [&](const auto& notice) {
    if (is_for_partner(notice)) outbox.signal(Action::fence_notice, notice.second, notice.first);
    return is_for_partner(notice);
  });
  outbox.signal(Action::fence_round, arrival.word, partner.route.state.value());
  ship(partner);
}

// Waits until the origin's buffers are free, and closes the epoch to each peer.
void Window::finish_active_access(Guard& guard) {
  while (!touched_.empty()) {
    Peer& peer = *touched_.all().back();
    if (peer.epoch.messaged) {
      Outbox& outbox = peer.channel->outbox();
      await_mark(guard, peer, peer.epoch.needs_receipt ? outbox.flush() : outbox.flush_local());
      await_sent(guard, peer);
    }
    close_access(peer);
  }
}

void Window::translate(std::span<const uint64_t> group, std::vector<Peer*>& peers) {
  peers.clear();
  for (const uint64_t name : group) {
    const int rank = team_->rank_of(name);
    if (rank < 0) fail(Fault::group, "member ", peers.size(), " of the group is not a rank of the window");
    peers.push_back(&peer(rank));
  }
}

// No message: an origin's commands wait here until the post, and neighbours watch the counter.
void Window::post(std::span<const uint64_t> group) {
  const Guard guard = enter();
  if (exposed_) fail(Fault::sync, "MPI_Win_post is called twice without MPI_Win_wait");
  translate(group, post_group_);
  exposed_ = true;
  for (Peer* peer : post_group_) peer->exposure->posted.store(++peer->posts, std::memory_order_release);
  if (uses_messages_) engine_.resume_parked();
}

void Window::start(std::span<const uint64_t> group) {
  Guard guard = enter();
  require_no_access_epoch("MPI_Win_start");
  translate(group, start_group_);
  access_ = Access::start;
  for (Peer* peer : start_group_) {
    peer->in_start_group = true;
    ++peer->starts;
  }
  await_pointers(guard);
}

void Window::complete() {
  Guard guard = enter();
  if (access_ != Access::start) fail(Fault::sync, "MPI_Win_complete is called without MPI_Win_start");
  for (Peer* peer : start_group_) {
    await_rdma(guard, *peer, Completion::remote);
    if (peer->state && (!peer->channel || peer->channel->outbox().is_idle())) {
      peer->state->pairing(team_->slot_of(team_->rank())).completed.fetch_add(1, std::memory_order_release);
    } else {
      signal(guard, *peer, Action::complete);
      ship(*peer);
      peer->epoch.messaged = true;
      touched_.add(*peer);
    }
    peer->in_start_group = false;
  }
  finish_active_access(guard);
  access_ = Access::none;
  report_refusal();
}

bool Window::exposure_has_ended() {
  while (!post_group_.empty()) {
    if (!has_completed(*post_group_.back())) return false;
    post_group_.pop_back();
  }
  exposed_ = false;
  return true;
}

void Window::wait() {
  Guard guard = enter();
  if (!exposed_) fail(Fault::sync, "MPI_Win_wait is called without MPI_Win_post");
  while (!exposure_has_ended()) {
    Peer* origin = post_group_.back();
    await(guard, "the complete", origin, [&] { return has_completed(*origin); });
  }
}

bool Window::test() {
  Guard guard = enter();
  if (!exposed_) fail(Fault::sync, "MPI_Win_test is called without MPI_Win_post");
  if (exposure_has_ended()) return true;
  guard.release();
  ompi::progress();
  guard.acquire();
  if (exposure_has_ended()) return true;
  expect(post_group_.back(), Clock::now());
  require_whole();
  return false;
}

}  // namespace farside
