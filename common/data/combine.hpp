// What the ops do to one element, at any alignment. The caller provides atomicity.
#pragma once

#include <cstring>
#include <type_traits>

#include "common/data/reduce.hpp"

namespace farside {

// T is an element, or a vector of elements.
template <Op Kind, class T>
void combine(T& a, const T& b) {
  if constexpr (Kind == Op::max) {
    a = b > a ? b : a;
  } else if constexpr (Kind == Op::min) {
    a = b < a ? b : a;
  } else if constexpr (Kind == Op::sum) {
    a = static_cast<T>(a + b);
  } else if constexpr (Kind == Op::prod && std::is_integral_v<T>) {
    a = static_cast<T>(1U * a * b);  // Promotion to int could overflow.
  } else if constexpr (Kind == Op::prod) {
    a = a * b;
  } else if constexpr (Kind == Op::land) {
    a = (T)((a != 0) & (b != 0)) & 1;  // A vector's comparison gives all ones.
  } else if constexpr (Kind == Op::lor) {
    a = (T)((a | b) != 0) & 1;
  } else if constexpr (Kind == Op::lxor) {
    a = (T)((a != 0) ^ (b != 0)) & 1;
  } else if constexpr (Kind == Op::band) {
    a &= b;
  } else if constexpr (Kind == Op::bor) {
    a |= b;
  } else if constexpr (Kind == Op::bxor) {
    a ^= b;
  } else {
    const bool better = Kind == Op::maxloc ? b.value > a.value : b.value < a.value;
    if (better || (b.value == a.value && b.index < a.index)) a = b;
  }
}

template <Op Kind, class T>
void reduce_one(std::byte* target, const std::byte* operand) {
  T a;
  T b;
  std::memcpy(&a, target, sizeof a);
  std::memcpy(&b, operand, sizeof b);
  combine<Kind>(a, b);
  std::memcpy(target, &a, sizeof a);
}

// Stores `desired` if the target equals `expected`, and returns what was there.
[[gnu::always_inline]] inline void compare_and_swap(std::byte* target, const std::byte* desired,
                                                    const std::byte* expected, std::byte* before, size_t bytes) {
  const auto swap = [&]<class Word>(Word) {
    Word found;
    Word wanted;
    std::memcpy(&found, target, sizeof found);
    std::memcpy(&wanted, expected, sizeof wanted);
    if (found == wanted) std::memmove(target, desired, sizeof found);
    std::memcpy(before, &found, sizeof found);
  };
  if (bytes == 8) return swap(uint64_t{});
  if (bytes == 4) return swap(uint32_t{});
  if (bytes == 2) return swap(uint16_t{});
  swap(uint8_t{});
}

}  // namespace farside
