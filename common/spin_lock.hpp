// A lock for short sections that also works between processes.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>

namespace farside {

inline void relax_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

// Not a queue lock: with more ranks than cores, a queue would hand the lock to a waiter that is not running.
class SpinLock {
 public:
  bool try_lock() { return held_.exchange(1, std::memory_order_acquire) == 0; }
  [[gnu::always_inline]] void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() { held_.store(0, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned kSpinsBeforeYield = 200;
    for (unsigned spins = 0; held_.load(std::memory_order_relaxed) != 0 || !try_lock(); ++spins) {
      if (spins < kSpinsBeforeYield) {
        relax_cpu();
      } else {
        sched_yield();
      }
    }
  }

  std::atomic<uint32_t> held_{0};
};

}  // namespace farside
