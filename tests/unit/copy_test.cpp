// The copy kernels. Whole buffers are compared, so the bytes around each copy serve as guards.
#include "common/data/copy.hpp"

#include <gtest/gtest.h>

#include "dice.hpp"

namespace farside::test {
namespace {

constexpr size_t kGuard = 2 * kCacheLine;

void check_copies(size_t size, size_t alignment_step, decltype(&copy_bytes) copy = copy_bytes) {
  Dice dice(size);
  const ByteVector before = dice.bytes(size + 3 * kGuard);
  const ByteVector source = dice.bytes(size + kGuard);
  for (size_t to = kGuard; to < kGuard + kCacheLine; to += alignment_step) {
    for (const size_t from : {size_t{0}, size_t{1}, to - kGuard, kGuard}) {
      ByteVector actual = before;
      ByteVector expected = before;
      copy(&actual[to], source.data() + from, size);
      std::memcpy(&expected[to], source.data() + from, size);
      ASSERT_EQ(std::memcmp(actual.data(), expected.data(), actual.size()), 0)
          << size << " bytes from offset " << from << " to offset " << to;
    }
  }
}

TEST(Copies, EverySmallSizeAndAlignment) {
  for (size_t size = 0; size <= 700; ++size) ASSERT_NO_FATAL_FAILURE(check_copies(size, 1));
}

TEST(Copies, StreamedOfEverySmallSizeAndAlignment) {
  for (size_t size = 0; size <= 700; ++size) ASSERT_NO_FATAL_FAILURE(check_copies(size, 1, copy_streaming));
}

TEST(Copies, SizesOfSeveralPieces) {
  check_copies(128 * kKiB + 3, 7);
  check_copies(kMiB + 5, kCacheLine);
}

// `blocks` says independently where the shape's data lies.
void check_shape(Dice& dice, const Shape& shape, const std::vector<Block>& blocks) {
  ByteVector memory = dice.bytes(blocks.back().offset + blocks.back().length + kGuard);
  ByteVector packed = dice.bytes(shape.bytes() + 2 * kGuard);
  ByteVector expected = packed;
  size_t at = kGuard;
  for (const Block block : blocks) {
    std::memcpy(&expected[at], &memory[block.offset], block.length);
    at += block.length;
  }
  gather(&packed[kGuard], memory.data(), shape);
  ASSERT_TRUE(packed == expected) << "gather";

  packed = dice.bytes(shape.bytes());
  expected = memory;
  at = 0;
  for (const Block block : blocks) {
    std::memcpy(&expected[block.offset], &packed[at], block.length);
    at += block.length;
  }
  scatter(memory.data(), shape, packed.data());
  ASSERT_TRUE(memory == expected) << "scatter";
}

TEST(Copies, GatherAndScatterBlocksOfEveryLength) {
  Dice dice(1);
  for (uint32_t length = 1; length <= 1100; length += length < 140 ? 1 : 13) {
    for (uint64_t count = 1; count <= 9; ++count) {
      SCOPED_TRACE(testing::Message() << count << " blocks of " << length);
      const auto start = static_cast<int32_t>(kGuard + dice.between(0, kCacheLine));
      const auto stride = static_cast<int32_t>(length + dice.between(1, 9));
      std::vector<Block> blocks;
      for (int32_t offset = start; blocks.size() < count; offset += stride) blocks.push_back({offset, length});
      ASSERT_NO_FATAL_FAILURE(
          check_shape(dice, {.offset = start, .length = length, .count = count, .stride = stride}, blocks));

      Shape listed;
      set_pattern(listed, blocks);
      ASSERT_NO_FATAL_FAILURE(check_shape(dice, listed, blocks));

      for (Block& block : blocks) block.length = static_cast<uint32_t>(dice.between(1, length));
      set_pattern(listed, blocks);
      ASSERT_NO_FATAL_FAILURE(check_shape(dice, listed, blocks));
    }
  }
}

}  // namespace
}  // namespace farside::test
