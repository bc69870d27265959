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

void AccumulateQueue::prepare(Kind kind) {
  kind_ = kind;
  // The older half's lines have had time to come.
  if (added_.load(std::memory_order_relaxed) == room_until_) run_own(kLength / 2);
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
  while (done_ < end) {
    // Those for one target run under one hold.
    const TargetLocks* locks = entries_[done_ % kLength].locks;
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    uint64_t last = done_;
    for (; last < end && entries_[last % kLength].locks == locks; ++last) {
      const Entry& entry = entries_[last % kLength];
      lowest = std::min(lowest, RemoteAddress::of(entry.memory).value());
      highest = std::max(highest, RemoteAddress::of(entry.memory).value());
    }
    const auto held = locks->hold(RemoteAddress(lowest), highest - lowest + kLongestOperand);
    for (uint64_t next = std::exchange(done_, last); next < last; ++next) {
      const Entry& entry = entries_[next % kLength];
      entry.kernel(entry.memory, entry.operand.data());
    }
  }
}

}  // namespace farside
