// Holds the fabric's lock during a call, and is the one place where calls wait.
#pragma once

#include "osc/fabric.hpp"
#include "osc/host.hpp"

namespace farside {

class Guard {
 public:
  // A single-threaded program needs no lock on a window without messages.
  explicit Guard(Fabric& fabric, bool locks = true) : fabric_(fabric), locks_(locks) { acquire(); }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { release(); }

  void acquire() {
    if (locks_) fabric_.lock();
    held_ = locks_;
  }
  void release() {
    if (std::exchange(held_, false)) fabric_.unlock();
  }

  // Serves everybody else until done(), which runs under the lock. Throws if `peer` becomes unreachable.
  template <class Done>
  void wait_until(Done done, const Endpoint* peer = nullptr) {
    for (Patience patience; !done();) pause(patience, peer);
  }

  // One round of a wait that is long already.
  void give_way() {
    Patience none{.yields = true};
    pause(none, nullptr);
  }
  static void require_alive(const Endpoint& peer);

 private:
  struct Patience {
    unsigned rounds = 0;
    Clock::time_point since{};
    bool yields = false;
  };

  void pause(Patience& patience, const Endpoint* peer);

  Fabric& fabric_;
  bool locks_;
  bool held_ = false;
};

}  // namespace farside
