// Holds the engine's lock during a call, and is the one place where calls wait.
#pragma once

#include "osc/engine/engine.hpp"
#include "osc/engine/ompi.hpp"

namespace farside {

class Guard {
 public:
  // A single-threaded program needs no lock on a window without messages.
  explicit Guard(Engine& engine, bool locks = true) : engine_(engine), locks_(locks) { acquire(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { release(); }

  // Lets waits keep the lock between polls. With other application threads, those would spin for it, perhaps on the
  // core of the rank that is waited for.
  void note_only_thread() { is_only_thread_ = true; }

  void acquire() {
    if (locks_) engine_.lock();
    held_ = locks_;
  }
  void release() {
    if (std::exchange(held_, false)) engine_.unlock();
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

  // One round of a wait that is long already.
  void give_way() {
    Patience none{.yields = true, .is_long = true};
    pause(none);
  }

 private:
  struct Patience {
    unsigned rounds = 0;
    std::optional<Clock::time_point> since{};
    bool yields = false;
    bool is_long = false;
  };

  // Returns the time, if it has read the clock.
  std::optional<Clock::time_point> pause(Patience& patience);

  Engine& engine_;
  bool locks_;
  bool held_ = false;
  bool is_only_thread_ = false;
};

}  // namespace farside
