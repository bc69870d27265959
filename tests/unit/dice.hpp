// Seeded random values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace farside::test {

using ByteVector = std::vector<std::byte>;

class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  // Both ends are included.
  uint64_t between(uint64_t least, uint64_t most) { return least + next() % (most - least + 1); }
  int64_t around_zero(int64_t most) { return static_cast<int64_t>(between(0, 2 * most)) - most; }
  bool one_in(uint64_t odds) { return next() % odds == 0; }
  ByteVector bytes(size_t size) {
    ByteVector noise(size);
    for (std::byte& byte : noise) byte = static_cast<std::byte>(next());
    return noise;
  }

 private:
  // Knuth's linear congruential generator, less its weak low bits.
  uint64_t next() { return (state_ = state_ * 6364136223846793005U + 1442695040888963407U) >> 24; }

  uint64_t state_;
};

}  // namespace farside::test
