// What makes accumulates atomic. A rank's memory is cut into stripes by its own addresses, and a hash gives each stripe
// one of a few locks. Whoever runs an accumulate holds those of all stripes that it touches, however small it is.
#pragma once

#include <array>
#include <bit>

#include "common/address.hpp"
#include "common/data/shape.hpp"
#include "common/spin_lock.hpp"

namespace farside {

class AccumulateLocks {
 public:
  static constexpr uint64_t kStripe = 64 * kKiB;
  static constexpr unsigned kCount = 16;

  // For bytes that lie in one stripe.
  SpinLock& at(uint64_t address) { return locks_[index_of(address / kStripe)].lock; }

  // Takes the locks in the order of their indices, so that no two holders wait for each other.
  class Hold {
   public:
    Hold(AccumulateLocks& all, uint64_t address, uint64_t bytes) : all_(all), set_(set_for(address, bytes)) {
      for (uint32_t rest = set_; rest != 0; rest &= rest - 1) first_of(rest).lock();
    }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() {
      for (uint32_t rest = set_; rest != 0; rest &= rest - 1) first_of(rest).unlock();
    }

   private:
    SpinLock& first_of(uint32_t set) { return all_.locks_[static_cast<size_t>(std::countr_zero(set))].lock; }

    AccumulateLocks& all_;
    uint32_t set_;
  };

 private:
  struct alignas(kCacheLine) Apart {
    SpinLock lock;
  };

  // Fibonacci hashing, since programs divide their memory at powers of two.
  static unsigned index_of(uint64_t stripe) {
    return static_cast<uint32_t>(stripe) * 0x9e3779b9U >> (32 - std::countr_zero(kCount));
  }
  static uint32_t set_for(uint64_t address, uint64_t bytes) {
    const uint64_t last = (address + bytes - 1) / kStripe;
    uint32_t set = 1U << index_of(last);
    if (bytes > kCount * kStripe) return (1U << kCount) - 1;
    for (uint64_t stripe = address / kStripe; stripe < last; ++stripe) set |= 1U << index_of(stripe);
    return set;
  }

  std::array<Apart, kCount> locks_;
};

// A target's locks, for a process that may see its memory at other addresses.
struct TargetLocks {
  SpinLock& at(const std::byte* element) const { return locks->at(RemoteAddress::of(element).value() + to_owner); }
  [[nodiscard]] AccumulateLocks::Hold hold(RemoteAddress start, uint64_t bytes) const {
    return {*locks, start.value() + to_owner, bytes};
  }
  [[nodiscard]] AccumulateLocks::Hold hold(RemoteAddress base, const Shape& shape) const {
    if (shape.is_run()) return hold(base + shape.offset, shape.length);
    const Bounds bounds = *bounds_of(shape);
    return hold(base + bounds.lower, bounds.size());
  }

  AccumulateLocks* locks;
  uint64_t to_owner = 0;  // What to add to an address to get the owner's.
};

}  // namespace farside
