// What the ops do to one element, at any alignment. The caller provides atomicity.
#pragma once

#include <cstring>
#include <type_traits>

#include "common/reduce.hpp"

namespace farside {

template <Op Kind, class T>
T combine(T a, T b) {
  if constexpr (Kind == Op::max) {
    return b > a ? b : a;
  } else if constexpr (Kind == Op::min) {
    return b < a ? b : a;
  } else if constexpr (Kind == Op::sum) {
    return static_cast<T>(a + b);
  } else if constexpr (Kind == Op::prod && std::is_integral_v<T>) {
    return static_cast<T>(1U * a * b);  // Promotion to int could overflow.
  } else if constexpr (Kind == Op::prod) {
    return a * b;
  } else if constexpr (Kind == Op::land) {
    return (a != 0) & (b != 0);
  } else if constexpr (Kind == Op::lor) {
    return (a | b) != 0;
  } else if constexpr (Kind == Op::lxor) {
    return (a != 0) != (b != 0);
  } else if constexpr (Kind == Op::band) {
    return a & b;
  } else if constexpr (Kind == Op::bor) {
    return a | b;
  } else if constexpr (Kind == Op::bxor) {
    return a ^ b;
  } else {
    const bool better = Kind == Op::maxloc ? b.value > a.value : b.value < a.value;
    return better || (b.value == a.value && b.index < a.index) ? b : a;
  }
}

template <Op Kind, class T>
void reduce_one(std::byte* target, const std::byte* operand) {
  T a;
  T b;
  std::memcpy(&a, target, sizeof a);
  std::memcpy(&b, operand, sizeof b);
  a = combine<Kind>(a, b);
  std::memcpy(target, &a, sizeof a);
}

// Stores `desired` if the target equals `expected`, and returns what was there.
[[gnu::always_inline]] inline void compare_and_swap(std::byte* target, const std::byte* desired, const std::byte* expected, std::byte* before,
                      size_t bytes) {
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
