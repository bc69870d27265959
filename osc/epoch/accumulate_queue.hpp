// Small accumulates on mapped memory that wait while their cache lines are fetched, so that the misses of a burst
// overlap. One thread adds them. They run in order: when the queue is full, at the window's next other call, or from
// any poll, the progress thread's included.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "common/data/copy.hpp"
#include "osc/engine/engine.hpp"
#include "osc/state/accumulate_locks.hpp"

namespace farside {

class AccumulateQueue final : public Parked {
 public:
  using Kernel = decltype(Reducer::one);
  static constexpr uint64_t kLength = 64;
  static constexpr uint64_t kLongestOperand = 8;

  explicit AccumulateQueue(Engine& engine) : Parked(engine.agenda(), 0), engine_(engine) {}

  // Throws if there is no memory.
  void open();
  // Runs what is left. Returns how many were added since open().
  uint64_t close();

  // The caller's handles of an op and a type, and what they stand for.
  struct Kind {
    const void* op = nullptr;
    const void* type = nullptr;
    Kernel kernel = nullptr;
    uint64_t bytes = 0;
  };
  // Sets the kind of the next ones, and makes room.
  void prepare(Kind kind);
  bool has_room_for(const void* op, const void* type) const {
    return op == kind_.op && type == kind_.type && added_.load(std::memory_order_relaxed) != room_until_;
  }
  [[gnu::always_inline]] void add(std::byte* memory, const TargetLocks& locks, const std::byte* operand) {
    prefetch_to_write(memory);
    const uint64_t added = added_.load(std::memory_order_relaxed);
    Entry& entry = entries_[added % kLength];
    entry.memory = memory;
    entry.locks = &locks;
    entry.kernel = kind_.kernel;
    if (kind_.bytes > kLongestOperand) __builtin_unreachable();
    copy_tiny(entry.operand.data(), operand, kind_.bytes);
    added_.store(added + 1, std::memory_order_release);
  }

  int resume() override;
  bool is_parked() const override { return is_open_.load(std::memory_order_relaxed); }
  bool needs_polling() const override { return is_parked(); }

 private:
  struct Entry {
    std::byte* memory;
    const TargetLocks* locks;
    Kernel kernel;
    std::array<std::byte, kLongestOperand> operand;
  };

  void run_own(uint64_t but_last);
  void run_until(uint64_t end);

  Engine& engine_;
  std::atomic<bool> is_open_{false};
  Kind kind_;
  std::atomic<uint64_t> added_{0};
  uint64_t room_until_ = kLength;
  uint64_t added_before_open_ = 0;
  SpinLock running_;
  uint64_t done_ = 0;  // Under that lock.
  std::array<Entry, kLength> entries_;
};

// When to try the queue: soon after a burst that has filled it, and ever later after those that were too short to pay.
class BurstFinder {
 public:
  // Only for a single thread. Until then it wants nothing, and writes nothing.
  void start() { until_try_ = wait_; }
  // Counts one accumulate.
  bool wants_queue() {
    if (until_try_ > 0) return --until_try_, false;
    return until_try_ == 0;
  }
  void note(uint64_t queued) {
    until_try_ = wait_ = queued >= AccumulateQueue::kLength ? kLeastWait : std::min(2 * wait_, kMostWait);
  }

 private:
  static constexpr int32_t kLeastWait = 4;
  static constexpr int32_t kMostWait = 4096;

  int32_t until_try_ = -1;
  int32_t wait_ = kLeastWait;
};

}  // namespace farside
