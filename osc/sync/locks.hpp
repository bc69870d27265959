// Takes and releases a target's lock by CPU, NIC or message, and a place in the window's gate.
#pragma once

#include "osc/epoch/completion.hpp"

namespace farside {

class Locks {
 public:
  Locks(Peers& peers, Health& health, Completion& completion, Observer& observer, bool threaded)
      : peers_(peers), health_(health), completion_(completion), observer_(observer), threaded_(threaded) {}

  // A lock by message rides on the first batch. Before the caller takes or releases another, on any window, it must
  // wait for that one: or programs that lock in a fixed order could deadlock, and two locks might never be held
  // together. Called without a guard.
  void await_lazy_lock(std::optional<int> unless_of_rank = {});
  bool confirm(const LazyLock& lock);

  Hold acquire(Guard& guard, Peer& peer, LockMode mode, bool holds_another);
  // Both also complete the operations. Several releases can be under way.
  void begin_release(Guard& guard, Peer& peer, Hold held);
  void end_release(Guard& guard, Peer& peer, Hold held);

  void enter_gate(Guard& guard);
  void leave_gate(Guard& guard);

 private:
  template <class Lock>
  Hold wait_for(Guard& guard, Peer& peer, Lock&& lock, LockAttempt attempt);
  LazyLock& lazy_lock() { return peers_.team().engine().lazy_lock(threaded_); }

  Peers& peers_;
  Health& health_;
  Completion& completion_;
  Observer& observer_;
  bool threaded_;
  Wait confirming_{Wait::For::lock, nullptr};
};

}  // namespace farside
