#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "ranks.hpp"

namespace bench {

// An array at any alignment that starts out with whole numbers, which keep sums exact. Their period is a prime, so
// misplaced blocks show, their sign tells origin from target, and each rank starts at another.
template <class Value, unsigned kPeriod, int kSign>
class KnownArray {
 public:
  KnownArray(std::byte* memory, std::size_t size) : memory_(memory), size_(size) {}

  static Value first_value(int rank, std::size_t index) {
    return static_cast<Value>(kSign * (1 + static_cast<int>(static_cast<unsigned>(rank + index) % kPeriod)));
  }

  void fill() const {
    for (std::size_t i = 0; i < std::min<std::size_t>(size_, kPeriod); ++i) restore(i);
    for (std::size_t i = kPeriod; i < size_; i += kPeriod) {
      std::memcpy(address(i), memory_, std::min<std::size_t>(size_ - i, kPeriod) * sizeof(Value));
    }
  }

  // Restores the element's first value, so that is_as_filled() can then vouch for all others.
  bool take_expected(std::size_t index, Value expected) const {
    const bool right = at(index) == expected;
    restore(index);
    return right;
  }

  bool is_as_filled() const {
    for (std::size_t i = 0; i < std::min<std::size_t>(size_, kPeriod); ++i) {
      if (at(i) != first_value(rank_, i)) return false;
    }
    return size_ <= kPeriod || std::memcmp(address(kPeriod), memory_, (size_ - kPeriod) * sizeof(Value)) == 0;
  }

 private:
  std::byte* address(std::size_t index) const { return memory_ + index * sizeof(Value); }

  Value at(std::size_t index) const {
    Value value{};
    std::memcpy(&value, address(index), sizeof value);
    return value;
  }

  void restore(std::size_t index) const {
    const Value value = first_value(rank_, index);
    std::memcpy(address(index), &value, sizeof value);
  }

  std::byte* memory_;
  std::size_t size_;
  int rank_ = own_rank();
};

template <class Value>
using OriginArray = KnownArray<Value, 1021, 1>;
template <class Value>
using TargetArray = KnownArray<Value, 65521, -1>;

}  // namespace bench
