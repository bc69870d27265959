// What lies behind Open MPI's module of a window, where the fast paths find it without a further pointer.
#pragma once

#include "osc/ompi/bridge.h"
#include "osc/window/window.hpp"

namespace farside {

// Counts the calls that a program may poll with, which now and then let Open MPI serve others.
class PollCounts {
 public:
  bool is_due() {
    std::atomic<int32_t>& calls = own();
    const int32_t made = calls.load(std::memory_order_relaxed) + 1;
    calls.store(made, std::memory_order_relaxed);  // Threads may lose a count.
    return made > kCallsBetweenServing;
  }
  void restart() {
    for (Count& count : counts_) {
      if (count.calls.load(std::memory_order_relaxed) > kCallsBetweenServing)
        count.calls.store(0, std::memory_order_relaxed);
    }
  }

 private:
  // Often enough for a loop that only polls, and rarely enough to vanish in the cost of the calls.
  static constexpr int32_t kCallsBetweenServing = 500;
  struct Count {
    std::atomic<int32_t> calls;
    std::array<std::byte, kCacheLine - sizeof(int32_t)> apart;
  };

  // Threads mostly get a cache line each, by where their stacks lie. A thread_local would cost a call here.
  std::atomic<int32_t>& own() {
    const char on_stack = 0;
    return counts_[reinterpret_cast<uintptr_t>(&on_stack) / (8 * kMiB) % counts_.size()].calls;
  }

  std::array<Count, 8> counts_;
};

// Starts as zeroes. The Epochs follow it.
struct ModuleTail {
  PollCounts polls;
  Window* window;
};

inline ModuleTail& tail_of(MPI_Win win) { return *static_cast<ModuleTail*>(farside_module_tail(win)); }
inline Epochs& epochs_of(MPI_Win win) { return *reinterpret_cast<Epochs*>(&tail_of(win) + 1); }
inline Window& window_of(MPI_Win win) { return *tail_of(win).window; }

}  // namespace farside
