// The unit that kernels walk and messages carry: one pattern of blocks, repeated at a fixed stride.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace farside {

// Packed, because a message's blocks are read where they lie.
struct [[gnu::packed]] Block {
  int32_t offset;
  uint32_t length;
};

// Offsets [lower, upper).
struct Bounds {
  int64_t lower;
  int64_t upper;

  uint64_t size() const { return static_cast<uint64_t>(upper) - static_cast<uint64_t>(lower); }
};

// A contiguous run has one repetition and no pattern, a vector has many and no pattern, an index list has one and a
// pattern, and an array of structs has both.
struct Shape {
  int64_t offset = 0;
  uint64_t length = 0;  // Data bytes in one repetition.
  uint64_t count = 1;
  int64_t stride = 0;
  const Block* blocks = nullptr;  // Null: a repetition is one block.
  uint32_t block_count = 0;
  uint32_t common_length = 0;  // The length of every block in the pattern, or zero if they differ.

  static Shape run(int64_t offset, uint64_t length) { return {.offset = offset, .length = length}; }

  std::span<const Block> pattern() const { return {blocks, block_count}; }
  bool is_run() const { return count == 1 && !blocks; }
  uint64_t bytes() const { return length * count; }
  uint64_t total_blocks() const { return blocks ? count * block_count : count; }
  // Zero if the blocks differ in length.
  uint64_t block_length() const { return blocks ? common_length : length; }
};

// Whether the two have the same blocks in the same order, wherever those lie.
inline bool are_alike(const Shape& a, const Shape& b) {
  return a.count == b.count && a.length == b.length && a.block_count == b.block_count &&
         (a.blocks == b.blocks || (a.common_length != 0 && a.common_length == b.common_length));
}

// Extends the bounds of one repetition to all. Empty on overflow.
std::optional<Bounds> repeat_bounds(Bounds one, uint64_t count, int64_t stride);
// Empty on overflow.
std::optional<Bounds> bounds_of(const Shape& shape);
// Sets the pattern, and the lengths that follow from it.
void set_pattern(Shape& shape, std::span<const Block> pattern);

// Worth it where a block takes only a few instructions.
enum class Unroll : bool { no, yes };

template <Unroll Unrolled, class Step>
[[gnu::always_inline]] inline void repeat(uint64_t times, Step step) {
  uint64_t i = 0;
  if constexpr (Unrolled == Unroll::yes) {
    for (; i + 4 <= times; i += 4) step(i), step(i + 1), step(i + 2), step(i + 3);
  }
  for (; i < times; ++i) step(i);
}

// Calls visit(offset, length) for each block, in the order of the packed data. With further shapes, which must be
// alike, it calls visit(offset, length, their offsets...). They are copies, which stores through byte pointers cannot
// alias.
template <Unroll Unrolled = Unroll::no, class Visit, class... Alike>
[[gnu::always_inline]] inline void for_each_block(const Shape shape, Visit visit, const Alike... alike) {
  const auto start_of = [](const Shape& of, uint64_t repetition) {
    return static_cast<int64_t>(static_cast<uint64_t>(of.offset) + repetition * static_cast<uint64_t>(of.stride));
  };
  if (!shape.blocks) {
    return repeat<Unrolled>(shape.count,
                            [&](uint64_t i) { visit(start_of(shape, i), shape.length, start_of(alike, i)...); });
  }
  for (uint64_t repetition = 0; repetition < shape.count; ++repetition) {
    repeat<Unrolled>(shape.block_count, [&](uint64_t i) {
      visit(start_of(shape, repetition) + shape.blocks[i].offset, uint64_t{shape.blocks[i].length},
            (start_of(alike, repetition) + alike.blocks[i].offset)...);
    });
  }
}

}  // namespace farside
