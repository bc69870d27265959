// Long waits: saying what they wait for, and ending them when a peer is lost.
//
// A neighbour is lost when its process is gone, and any peer when its btl says so. A peer that is waited for also gets
// a ping, which its progress thread answers however long the program computes. The answer passes on any loss that the
// peer knows of, since it may be waiting for the lost rank itself.
#pragma once

#include <optional>
#include <string>

#include "osc/engine/guard.hpp"
#include "osc/epoch/observer.hpp"

namespace farside {

struct Wait {
  enum class For : uint8_t { lock, gate, post, complete, fence, flush, room, send };

  For what;
  Peer* peer;  // May be null.
  std::optional<Clock::time_point> since{};
  bool has_spoken = false;
  bool has_timer = false;
  std::optional<Clock::time_point> timed_until{};  // If it has none.
};

class Health {
 public:
  // Tells the observer how long it has lived. It must end under the guard.
  class Timer {
   public:
    Timer(Health& health, const Peer* peer, bool is_for_lock = false)
        : observer_(health.observer_), peer_(peer), is_for_lock_(is_for_lock) {
      if (observer_.is_timing()) since_ = Clock::now();
    }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() {
      if (since_) observer_.note_wait(peer_, *since_, Clock::now(), is_for_lock_, true);
    }

   private:
    Observer& observer_;
    const Peer* peer_;
    bool is_for_lock_;
    std::optional<Clock::time_point> since_;
  };

  Health(Peers& peers, Observer& observer, const CallLock& lock) : peers_(peers), observer_(observer), lock_(lock) {}

  // Throws if the window loses a rank.
  template <class Done>
  void await(Guard& guard, Wait::For what, Peer* peer, Done done) {
    if (done()) return;
    const Timer timer(*this, peer, what == Wait::For::lock);
    Wait wait{.what = what, .peer = peer, .has_timer = true};
    guard.wait_until(done, [&](Clock::time_point now) { check(wait, now); });
  }
  void check(Wait& wait, Clock::time_point now);
  // For a program that polls instead. `peer` may be null.
  void expect(Peer* peer, Clock::time_point now);
  bool has_lost_peer() const { return loss_.has_value(); }
  void throw_if_peer_lost() const {
    if (loss_) fail(Fault::other, "rank ", loss_->rank, " is unreachable: ", loss_->reason);
  }
  // A broken endpoint drops what it holds, which ends a wait as success would.
  void check_endpoint(const Peer& peer, const Endpoint& endpoint);
  // After an error: if a rank is lost, waits until nothing uses the program's buffers.
  void reclaim_buffers(Guard& guard);
  // Ranks that leave the last barrier may be gone at once.
  void expect_departures() { is_closing_ = true; }

  // As in Inbox.
  void watch(Clock::time_point now);
  void break_down(const Error& error) noexcept;
  void receive(Peer& peer, FrameKind kind, HealthNote note);
  // Only the target knows that a lock by message has to wait.
  void tell_of_busy_lock(Peer& origin);

 private:
  struct Loss {
    int rank;
    std::string reason;
  };

  void ping(Peer& peer);
  void send_pong(Peer& peer);
  void look_for_loss();
  void declare_gone(int rank, const std::string& reason);
  void lose(int rank, const std::string& reason);
  bool give_up();

  Peers& peers_;
  Observer& observer_;
  const CallLock& lock_;
  bool is_closing_ = false;
  Clock::time_point last_watch_;
  Clock::time_point last_long_wait_;
  std::optional<Loss> loss_;
};

}  // namespace farside
