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

// Extends the bounds of one repetition to all. Empty on overflow.
std::optional<Bounds> repeat_bounds(Bounds one, uint64_t count, int64_t stride);
// Empty on overflow.
std::optional<Bounds> bounds_of(const Shape& shape);
// Sets the pattern, and the lengths that follow from it.
void set_pattern(Shape& shape, std::span<const Block> pattern);

// Calls visit(offset, length) for each block, in the order of the packed data.
template <class Visit>
[[gnu::always_inline]] inline void for_each_block(const Shape& original, Visit visit) {
  const Shape shape = original;  // Stores through byte pointers cannot alias a local copy.
  auto start = static_cast<uint64_t>(shape.offset);
  const auto stride = static_cast<uint64_t>(shape.stride);
  if (!shape.blocks) {
#pragma GCC unroll 4
    for (uint64_t i = 0; i < shape.count; ++i, start += stride) visit(static_cast<int64_t>(start), shape.length);
    return;
  }
  for (uint64_t i = 0; i < shape.count; ++i, start += stride) {
    for (const Block block : shape.pattern()) visit(static_cast<int64_t>(start) + block.offset, uint64_t{block.length});
  }
}

}  // namespace farside
