// A lock for short sections that also works between processes.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

#include "common/system.hpp"

namespace farside {

inline void relax_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

inline const pid_t kOwnProcess = getpid();

// Not a queue lock: with more ranks than cores, a queue would hand the lock to a waiter that is not running.
// It names its holder, so that it can be taken from a process that was killed.
class SpinLock {
 public:
  bool try_lock() { return take_from(0); }
  [[gnu::always_inline]] void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() { holder_.store(0, std::memory_order_release); }

 private:
  bool take_from(pid_t holder) {
    return holder_.compare_exchange_strong(holder, kOwnProcess, std::memory_order_acquire);
  }

  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned kSpinsBeforeYield = 20;
    // Each look takes the cache line from the holder.
    constexpr unsigned kPausesPerSpin = 12;
    constexpr unsigned kSpinsPerLookAtHolder = 1024;
    for (unsigned spins = 1;; ++spins) {
      const pid_t holder = holder_.load(std::memory_order_relaxed);
      const bool looks = spins % kSpinsPerLookAtHolder == 0 && holder != kOwnProcess;
      if ((holder == 0 || (looks && has_ended(holder))) && take_from(holder)) return;
      if (spins < kSpinsBeforeYield) {
        for (unsigned i = 0; i < kPausesPerSpin; ++i) relax_cpu();
      } else {
        sched_yield();
      }
    }
  }

  std::atomic<pid_t> holder_{0};
};

}  // namespace farside
