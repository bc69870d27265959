// The thread that serves peers while the application does not poll.
//
// It listens for frames only while the application is away; otherwise every frame would wake it, on the application's
// own core. While the application polls and there is traffic, it merely looks in now and then. Without traffic it
// sleeps with no timeout.
#pragma once

#include <atomic>
#include <optional>
#include <thread>

#include "btl/shm/shm_btl.hpp"
#include "common/spin_lock.hpp"

namespace farside {

// What the thread does, and what it shares with the application's threads.
class BackgroundWork {
 protected:
  friend class ProgressThread;
  ~BackgroundWork() = default;

  // These need the lock.
  virtual int serve(std::optional<Clock::time_point> now) noexcept = 0;
  virtual Btl::Rest prepare_to_sleep() = 0;
  virtual int network_descriptor() const = 0;
  // Returns whether the thread must be woken to take note.
  bool note_traffic() {
    had_traffic_ = true;
    return std::exchange(sleeps_without_timeout_, false);
  }

  SpinLock lock_;
  std::atomic<Clock::time_point> last_poll_{};
  bool had_traffic_ = false;
  bool sleeps_without_timeout_ = false;
};

class ProgressThread {
 public:
  ProgressThread(BackgroundWork& work, const ShmBtl& doorbell);
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;
  ~ProgressThread();

 private:
  struct Nap {
    int network = -1;
    bool has_timeout = true;
  };

  void run();
  // Empty if there is more to do at once.
  std::optional<Nap> take_turn();
  void sleep(Nap nap);

  BackgroundWork& work_;
  const ShmBtl& doorbell_;
  Clock::duration tick_;
  Clock::time_point last_traffic_;
  bool was_woken_ = false;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace farside
