// Active-target epochs: fence, and post/start/complete/wait.
#include <algorithm>

#include "osc/window.hpp"

namespace farside {
namespace {

// A round of a fence by messages sends to three ranks, so up to four ranks need one message delay.
constexpr uint64_t kRadix = 4;

bool has_completed(const Peer& origin) {
  return reached(origin.exposure->completed.load(std::memory_order_acquire), origin.posts);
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
  // With nothing to complete, no message is needed: operations wait at their target until it has left this fence.
  if (!no_precede || !uses_messages_) barrier(guard);
  finish_active_access(guard);
  ++fences_;
  access_ = no_succeed ? Access::none : Access::fence;
  if (uses_messages_) {
    state_->fences.store(fences_, std::memory_order_release);
    fabric_.resume_parked();
    if (loaded_directly_.size() > 1) {
      for (const int rank : std::vector(loaded_directly_)) {
        const StateRegion& state = *peer(rank).state;
        await(guard, "the fence", &peer(rank),
              [&] { return reached(state.fences.load(std::memory_order_acquire), fences_); });
      }
    }
  }
  report_refusal();
}

void Window::barrier(Guard& guard) {
  if (uses_messages_) return barrier_by_messages(guard);
  barrier_in_memory(guard);
}

// A dissemination barrier. Each rank waits for every store into its own state, and so may free it afterwards.
void Window::barrier_in_memory(Guard& guard) {
  const uint32_t number = fences_ + 1;
  const auto rank = static_cast<uint32_t>(team_->rank());
  for (uint32_t round = 0; 1U << round < size_; ++round) {
    peer(static_cast<int>((rank + (1U << round)) % size_))
        .state->arrivals[round]
        .store(number, std::memory_order_release);
    await(guard, "the fence", &peer(static_cast<int>((rank + size_ - (1U << round)) % size_)),
          [&] { return reached(state_->arrivals[round].load(std::memory_order_acquire), number); });
  }
}

// The operations go straight to their targets, each origin's followed by fence_end. Meanwhile a dissemination barrier
// carries notices that tell each rank how many of those to expect, one digit of the distance in each round. A target
// of the first round needs neither, because the round's own signal follows the operations.
void Window::barrier_by_messages(Guard& guard) {
  FenceTally& tally = exposure_->fence;
  const auto rank = static_cast<uint32_t>(team_->rank());
  const auto distance_to = [&](uint32_t other) -> uint64_t { return (other + size_ - rank) % size_; };

  for (Peer* peer : touched_.all()) {
    if (!peer->epoch.messaged || distance_to(static_cast<uint32_t>(peer->rank)) < kRadix) continue;
    signal(guard, *peer, Action::fence_end, 0);
    ship(*peer);
    ++tally.notices[static_cast<uint32_t>(peer->rank)];
  }

  for (uint64_t step = 1; step < size_; step *= kRadix) {
    const uint64_t partners = std::min(kRadix - 1, (size_ - 1) / step);
    const auto partner = [&](uint64_t digit) -> Peer& { return peer(static_cast<int>((rank + digit * step) % size_)); };
    for (uint64_t digit = 1; digit <= partners; ++digit) {
      Outbox& outbox = outbox_with_room(guard, partner(digit));
      std::erase_if(tally.notices, [&](const auto& notice) {
        const uint64_t distance = distance_to(notice.first);
        const bool goes = distance % step == 0 && distance / step % kRadix == digit;
        if (goes) outbox.signal(Action::fence_notice, notice.second, notice.first);
        return goes;
      });
      outbox.signal(Action::fence_round, 0, partner(digit).route.state.value());
      ship(partner(digit));
    }
    for (uint64_t digit = 1; digit <= partners; ++digit) {
      Peer& sender = peer(static_cast<int>((rank + size_ - digit * step) % size_));
      await(guard, "the fence", &sender, [&] { return tally.has_heard(sender.rank); });
    }
    for (uint64_t digit = 1; digit <= partners; ++digit) await_sent(guard, partner(digit));
  }

  const auto own = tally.notices.find(rank);
  const uint32_t ends = own == tally.notices.end() ? 0 : own->second;
  await(guard, "the operations that end a fence", nullptr, [&] { return tally.ends >= ends; });
  tally.clear();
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
  if (uses_messages_) fabric_.resume_parked();
}

void Window::start(std::span<const uint64_t> group) {
  const Guard guard = enter();
  require_no_access_epoch("MPI_Win_start");
  translate(group, start_group_);
  access_ = Access::start;
  for (Peer* peer : start_group_) {
    peer->in_start_group = true;
    ++peer->starts;
  }
}

void Window::complete() {
  Guard guard = enter();
  if (access_ != Access::start) fail(Fault::sync, "MPI_Win_complete is called without MPI_Win_start");
  for (Peer* peer : start_group_) {
    await_rdma(guard, *peer, Completion::remote);
    if (peer->state && (!peer->channel || peer->channel->outbox().is_idle())) {
      peer->state->pairing(team_->slot_of(team_->rank())).completed.store(peer->starts, std::memory_order_release);
    } else {
      signal(guard, *peer, Action::complete, peer->starts);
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
  host::progress();
  guard.acquire();
  if (exposure_has_ended()) return true;
  expect(post_group_.back(), Clock::now());
  require_whole();
  return false;
}

}  // namespace farside
