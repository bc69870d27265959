// Holds a lock during a call, and is the one place where calls wait.
#pragma once

#include "osc/engine/engine.hpp"
#include "osc/engine/ompi.hpp"

namespace farside {

// What a window's calls hold: the engine's lock if it uses messages, and else its own, or none in a single thread.
struct CallLock {
  bool threaded;
  bool uses_messages = false;
  SpinLock own{};
};

class Guard {
 public:
  explicit Guard(Engine& engine) : engine_(engine) { acquire(); }
  Guard(Engine& engine, CallLock& lock)
      : engine_(engine), locks_engine_(lock.uses_messages), is_only_thread_(!lock.threaded), own_(&lock.own) {
    acquire();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { release(); }

  // For passing a temporary on.
  Guard& operator*() { return *this; }

  void acquire() {
    if (locks_engine_) {
      engine_.lock();
    } else if (!is_only_thread_) {
      own_->lock();
    }
    held_ = locks_engine_ || !is_only_thread_;
  }
  void release() {
    if (std::exchange(held_, false)) locks_engine_ ? engine_.unlock() : own_->unlock();
  }

  // Serves everybody else until done(), and now and then calls look(now), which may throw. Both run under the lock.
  template <class Done, class Look>
  void wait_until(Done done, Look look) {
    for (Patience patience; !done();) {
      if (const std::optional<Clock::time_point> now = pause(patience); now && !done()) look(*now);
    }
  }
  // For a wait that ends by itself, even if a peer is lost.
  template <class Done>
  void wait_until(Done done) {
    wait_until(done, [](Clock::time_point) {});
  }

 private:
  struct Patience {
    unsigned rounds = 0;
    std::optional<Clock::time_point> since{};
    bool yields = false;
  };

  // Returns the time, if it has read the clock.
  std::optional<Clock::time_point> pause(Patience& patience);

  Engine& engine_;
  bool locks_engine_ = true;
  // Waits then keep the lock between polls. Other threads would spin for it, perhaps on the core that is waited for.
  bool is_only_thread_ = false;
  bool held_ = false;
  SpinLock* own_ = nullptr;
};

}  // namespace farside
