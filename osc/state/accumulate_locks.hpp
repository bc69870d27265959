// What makes accumulates atomic: whoever runs one holds its range of the owner's addresses, however small it is.
//
// A short range takes the locks that its one or two stripes hash to, so origins at separate words share no cache line.
// A long range is entered in a table, and waits only for those that overlap it. The two kinds keep each other out as in
// Dekker's algorithm: each takes its own lock first, and then looks at the other's.
#pragma once

#include <array>
#include <bit>

#include "common/address.hpp"
#include "common/data/shape.hpp"
#include "common/spin_lock.hpp"

namespace farside {

class AccumulateLocks {
 public:
  class Hold {
   public:
    [[gnu::always_inline]] Hold(AccumulateLocks& all, uint64_t start, uint64_t bytes) {
      if (bytes > kStripe) {
        first_ = &all.enter(start, start + bytes);
        return;
      }
      first_ = &all.stripe_at(start);
      second_ = &all.stripe_at(start + bytes - 1);
      if (second_ < first_) std::swap(first_, second_);
      if (second_ == first_) second_ = nullptr;
      take();
      if (!all.is_table_quiet()) [[unlikely]]
        all.pass_table(*this, start, start + bytes);
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { release(); }

   private:
    friend class AccumulateLocks;
    void take() {
      first_->lock();
      if (second_) second_->lock();
    }
    void release() {
      if (second_) second_->unlock();
      first_->unlock();
    }

    SpinLock* first_;
    SpinLock* second_ = nullptr;
  };

  // For an aligned word. Returns what to unlock, or null if it would have to wait.
  [[gnu::always_inline]] SpinLock* try_hold_word(uint64_t address) {
    SpinLock& lock = stripe_at(address);
    if (!lock.try_lock()) [[unlikely]]
      return nullptr;
    if (is_table_quiet()) [[likely]]
      return &lock;
    lock.unlock();
    return nullptr;
  }

 private:
  static constexpr uint64_t kStripe = 256;
  static constexpr unsigned kStripeLocks = 16;

  struct Range {
    SpinLock lock;
    uint64_t start = 0;
    uint64_t end = 0;
  };
  struct alignas(kCacheLine) Stripe {
    SpinLock lock;
  };

  // Fibonacci hashing, since programs divide their memory at powers of two.
  SpinLock& stripe_at(uint64_t address) {
    return stripes_[static_cast<uint32_t>(address / kStripe) * 0x9e3779b9U >> (32 - std::countr_zero(kStripeLocks))]
        .lock;
  }
  // After taking a stripe's lock.
  bool is_table_quiet() const {
    fence_after_atomic();
    return !table_lock_.is_held() && ranges_used_.load(std::memory_order_acquire) == 0;
  }
  SpinLock& enter(uint64_t start, uint64_t end);
  void pass_table(Hold& hold, uint64_t start, uint64_t end);
  // Under the table's lock. Returns how many of the first ranges to look at from now on.
  uint32_t await_overlapping(uint64_t start, uint64_t end);

  // Whoever waits for a range keeps this, so that later ones cannot pass. Ranges are given up without it.
  alignas(kCacheLine) SpinLock table_lock_;
  std::atomic<uint32_t> ranges_used_{0};  // None beyond these is held.
  std::array<Range, 10> ranges_;
  std::array<Stripe, kStripeLocks> stripes_;
};

// A target's locks, for a process that may see its memory at other addresses.
struct TargetLocks {
  SpinLock* try_hold_word(const std::byte* word) const {
    return locks->try_hold_word(RemoteAddress::of(word).value() + to_owner);
  }
  [[nodiscard]] AccumulateLocks::Hold hold(RemoteAddress start, uint64_t bytes) const {
    return {*locks, start.value() + to_owner, bytes};
  }
  [[nodiscard]] AccumulateLocks::Hold hold(RemoteAddress base, Bounds bounds) const {
    return hold(base + bounds.lower, bounds.size());
  }

  AccumulateLocks* locks;
  uint64_t to_owner = 0;  // What to add to an address to get the owner's.
};

}  // namespace farside
