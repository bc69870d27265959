#include "osc/epoch/accumulate_queue.hpp"

#include <mutex>

namespace farside {

void AccumulateQueue::open() {
  const std::lock_guard guard(engine_);
  park();
  is_open_.store(true, std::memory_order_relaxed);
  added_before_open_ = added_.load(std::memory_order_relaxed);
  engine_.add_listener();
}

uint64_t AccumulateQueue::close() {
  run_own(0);
  is_open_.store(false, std::memory_order_relaxed);
  engine_.remove_listener();
  return added_.load(std::memory_order_relaxed) - added_before_open_;
}

// It reports no event, or the progress thread would stay to compete with the thread that adds.
int AccumulateQueue::resume() {
  if (const std::unique_lock guard(running_, std::try_to_lock); guard)
    run_until(added_.load(std::memory_order_acquire));
  return 0;
}

void AccumulateQueue::run_own(uint64_t but_last) {
  const std::lock_guard guard(running_);
  run_until(added_.load(std::memory_order_relaxed) - but_last);
  room_until_ = done_ + kLength;
}

void AccumulateQueue::run_until(uint64_t end) {
  uint64_t next = done_;
  while (next < end) {
    SpinLock& lock = *entries_[next % kLength].lock;
    const std::lock_guard guard(lock);
    for (; next < end && entries_[next % kLength].lock == &lock; ++next) {
      const Entry& entry = entries_[next % kLength];
      entry.kernel(entry.memory, entry.operand.data(), entry.bytes);
    }
  }
  done_ = next;
}

}  // namespace farside
