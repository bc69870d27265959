#include "osc/state/accumulate_locks.hpp"

#include <algorithm>
#include <mutex>

namespace farside {
namespace {

// By taking it, which also works if its holder was killed.
void await_release(SpinLock& lock) {
  if (lock.is_held()) [[unlikely]] {
    const std::lock_guard guard(lock);
  }
}

}  // namespace

uint32_t AccumulateLocks::await_overlapping(uint64_t start, uint64_t end) {
  uint32_t still_used = 0;
  for (uint32_t i = 0, used = ranges_used_.load(std::memory_order_relaxed); i < used; ++i) {
    if (ranges_[i].start < end && start < ranges_[i].end) await_release(ranges_[i].lock);
    if (ranges_[i].lock.is_held()) still_used = i + 1;
  }
  return still_used;
}

SpinLock& AccumulateLocks::enter(uint64_t start, uint64_t end) {
  const std::lock_guard guard(table_lock_);
  fence_after_atomic();
  const uint32_t used = await_overlapping(start, end);
  uint32_t free = 0;
  while (free + 1 < ranges_.size() && ranges_[free].lock.is_held()) ++free;
  Range& range = ranges_[free];
  await_release(range.lock);
  range.lock.take_uncontested();
  range.start = start;
  range.end = end;
  ranges_used_.store(std::max(used, free + 1), std::memory_order_release);
#pragma GCC unroll 16
  for (Stripe& stripe : stripes_) await_release(stripe.lock);
  return range.lock;
}

[[gnu::noinline]] void AccumulateLocks::pass_table(Hold& hold, uint64_t start, uint64_t end) {
  hold.release();
  const std::lock_guard guard(table_lock_);
  ranges_used_.store(await_overlapping(start, end), std::memory_order_release);
  hold.take();
}

}  // namespace farside
