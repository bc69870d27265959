// A lock for short sections that also works between processes.
#pragma once

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <tuple>

#include "common/system.hpp"

namespace farside {

inline void relax_cpu() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on most cores.
#endif
}

// Makes a full fence of the read-modify-write before it, which only on x86 is one by itself.
inline void fence_after_atomic() {
#ifndef __x86_64__
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

// Names this process as the holder of a lock. Process ids repeat between PID namespaces.
inline const uint32_t kOwnHolder = [] {
  auto name = static_cast<uint32_t>(getpid());
  std::ignore = getrandom(&name, sizeof name, 0);
  return name == 0 ? 1 : name;
}();
// Set by whoever knows the other processes.
inline std::atomic<bool (*)(uint32_t holder)> has_holder_ended{[](uint32_t) { return false; }};

// Not a queue lock: with more ranks than cores, a queue would hand the lock to a waiter that is not running.
// It names its holder, so that it can be taken from a process that was killed.
class SpinLock {
 public:
  bool try_lock() {
    if (held_.exchange(1, std::memory_order_acquire) != 0) return false;
    holder_.store(kOwnHolder, std::memory_order_relaxed);
    return true;
  }
  // For a free lock that nobody else can take now.
  void take_uncontested() {
    held_.store(1, std::memory_order_relaxed);
    holder_.store(kOwnHolder, std::memory_order_relaxed);
  }
  [[gnu::always_inline]] void lock() {
    if (!try_lock()) [[unlikely]]
      wait_and_lock();
  }
  void unlock() {
    holder_.store(0, std::memory_order_relaxed);
    held_.store(0, std::memory_order_release);
  }
  bool is_held() const { return held_.load(std::memory_order_acquire) != 0; }
  bool take_from_dead_holder() {
    uint32_t holder = holder_.load(std::memory_order_relaxed);
    return holder != 0 && holder != kOwnHolder && has_holder_ended.load()(holder) &&
           holder_.compare_exchange_strong(holder, kOwnHolder);
  }

 private:
  [[gnu::noinline]] void wait_and_lock() {
    constexpr unsigned kSpinsBeforeYield = 20;
    // Each look takes the cache line from the holder.
    constexpr unsigned kPausesPerSpin = 12;
    constexpr unsigned kSpinsPerLookAtHolder = 1024;
    for (unsigned spins = 1;; ++spins) {
      if (!is_held() && try_lock()) return;
      if (spins % kSpinsPerLookAtHolder == 0 && take_from_dead_holder()) return;
      if (spins < kSpinsBeforeYield) {
        for (unsigned i = 0; i < kPausesPerSpin; ++i) relax_cpu();
      } else {
        sched_yield();
      }
    }
  }

  std::atomic<uint32_t> held_{0};
  std::atomic<uint32_t> holder_{0};
};

}  // namespace farside
