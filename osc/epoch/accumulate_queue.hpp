// Small accumulates on mapped memory that wait while their cache lines are fetched, so that the misses of a burst
// overlap. One thread adds them. They run in order: when the queue is full, at the window's next other call, or from
// any poll, the progress thread's included.
#pragma once

#include <array>
#include <atomic>

#include "common/data/copy.hpp"
#include "osc/engine/engine.hpp"

namespace farside {

class AccumulateQueue final : public Parked {
 public:
  using Kernel = decltype(Reducer::dense);
  static constexpr uint64_t kLength = 64;
  static constexpr uint64_t kLongestOperand = 8;

  explicit AccumulateQueue(Engine& engine) : Parked(engine.agenda(), 0), engine_(engine) {}

  // Throws if there is no memory.
  void open();
  // Runs what is left. Returns how many were added since open().
  uint64_t close();

  bool is_full() const { return added_.load(std::memory_order_relaxed) == room_until_; }
  [[gnu::always_inline]] void add(std::byte* memory, SpinLock& lock, Kernel kernel, const std::byte* operand,
                                  uint64_t bytes) {
    prefetch_to_write(memory);
    const uint64_t added = added_.load(std::memory_order_relaxed);
    Entry& entry = entries_[added % kLength];
    entry.memory = memory;
    entry.lock = &lock;
    entry.kernel = kernel;
    entry.bytes = bytes;
    copy_tiny(entry.operand.data(), operand, bytes);
    added_.store(added + 1, std::memory_order_release);
  }
  // Runs the older half, whose lines have had time to come.
  void make_room() { run_own(kLength / 2); }

  int resume() override;
  bool is_parked() const override { return is_open_.load(std::memory_order_relaxed); }
  bool needs_polling() const override { return is_parked(); }

 private:
  struct Entry {
    std::byte* memory;
    SpinLock* lock;
    Kernel kernel;
    uint64_t bytes;
    std::array<std::byte, kLongestOperand> operand;
  };

  void run_own(uint64_t but_last);
  void run_until(uint64_t end);

  Engine& engine_;
  std::atomic<bool> is_open_{false};
  std::atomic<uint64_t> added_{0};
  uint64_t room_until_ = kLength;
  uint64_t added_before_open_ = 0;
  SpinLock running_;
  uint64_t done_ = 0;  // Under that lock.
  std::array<Entry, kLength> entries_;
};

}  // namespace farside
