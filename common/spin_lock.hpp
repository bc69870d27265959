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
  bool try_lock() {
    if (held_.exchange(1, std::memory_order_acquire) != 0) return false;
    holder_.store(kOwnProcess, std::memory_order_relaxed);
    return true;
  }
  [[gnu::always_inline]] void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() {
    holder_.store(0, std::memory_order_relaxed);
    held_.store(0, std::memory_order_release);
  }

 private:
  bool take_from_dead_holder() {
    pid_t holder = holder_.load(std::memory_order_relaxed);
    return holder != 0 && holder != kOwnProcess && has_ended(holder) &&
           holder_.compare_exchange_strong(holder, kOwnProcess);
  }

  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned kSpinsBeforeYield = 20;
    // Each look takes the cache line from the holder.
    constexpr unsigned kPausesPerSpin = 12;
    constexpr unsigned kSpinsPerLookAtHolder = 1024;
    for (unsigned spins = 1;; ++spins) {
      if (held_.load(std::memory_order_relaxed) == 0 && try_lock()) return;
      if (spins % kSpinsPerLookAtHolder == 0 && take_from_dead_holder()) return;
      if (spins < kSpinsBeforeYield) {
        for (unsigned i = 0; i < kPausesPerSpin; ++i) relax_cpu();
      } else {
        sched_yield();
      }
    }
  }

  std::atomic<uint32_t> held_{0};
  std::atomic<pid_t> holder_{0};
};

}  // namespace farside
