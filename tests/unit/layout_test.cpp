// Random datatypes against the plain list of their bytes' offsets.
#include <gtest/gtest.h>

#include <numeric>

#include "common/data/stream.hpp"
#include "common/data/type_compiler.hpp"
#include "common/error.hpp"
#include "dice.hpp"

namespace farside::test {
namespace {

using Offsets = std::vector<int64_t>;

constexpr uint64_t kSeeds = 400;

void append_repeated(Offsets& to, const Offsets& once, uint64_t count, int64_t stride) {
  for (int64_t pass = 0; pass < static_cast<int64_t>(count); ++pass)
    for (const int64_t offset : once) to.push_back(offset + pass * stride);
}

// Strides and offsets often continue what came before, since that is when the compiler joins shapes.
Offsets add_random_parts(Dice& dice, TypeCompiler& compiler, int depth) {
  Offsets all;
  for (uint64_t parts = dice.between(1, 3); parts > 0; --parts) {
    const bool is_loop = depth > 0 && dice.one_in(2);
    const uint64_t count = dice.one_in(3) ? 1 : dice.between(1, is_loop ? 6 : 24);
    const int64_t stride = dice.one_in(2) ? int64_t{4} << dice.between(0, 4) : dice.around_zero(200);
    Offsets once;
    if (is_loop) {
      compiler.begin_loop(count, stride);
      once = add_random_parts(dice, compiler, depth - 1);
      compiler.end_loop();
    } else {
      const int64_t offset = !all.empty() && dice.one_in(3) ? all.back() + 1 : dice.around_zero(500);
      once.resize(dice.one_in(2) ? 4 : dice.between(1, 20));
      std::iota(once.begin(), once.end(), offset);
      compiler.add_blocks(offset, once.size(), count, stride);
    }
    append_repeated(all, once, count, stride);
  }
  return all;
}

struct RandomType {
  explicit RandomType(Dice& dice) {
    TypeCompiler compiler;
    const Offsets item = add_random_parts(dice, compiler, 2);
    map = compiler.finish();
    const uint64_t count = dice.between(1, 4);
    const int64_t extent = dice.one_in(2) ? static_cast<int64_t>(map->bounds.size()) : dice.around_zero(3000);
    layout = Layout(*map, count, extent);
    append_repeated(offsets, item, count, extent);
    memory = dice.bytes(layout.bounds().size());
  }

  Stream stream() { return {displace(memory.data(), -layout.bounds().lower), layout}; }
  size_t index_of(size_t packed_index) const { return offsets[packed_index] - layout.bounds().lower; }
  ByteVector packed() const {
    ByteVector bytes;
    for (size_t i = 0; i < offsets.size(); ++i) bytes.push_back(memory.at(index_of(i)));
    return bytes;
  }
  ByteVector memory_with(const ByteVector& data) const {
    ByteVector after = memory;
    for (size_t i = 0; i < data.size(); ++i) after.at(index_of(i)) = data[i];
    return after;
  }

  Ref<TypeMap> map;
  Layout layout;
  Offsets offsets;
  ByteVector memory;
};

uint64_t random_cut(Dice& dice, uint64_t left) { return std::min(left, dice.between(1, dice.one_in(4) ? 4000 : 40)); }

TEST(Layouts, CursorVisitsEveryByteInOrderWithinItsLimits) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const RandomType type(dice);
    const auto [lowest, highest] = std::minmax_element(type.offsets.begin(), type.offsets.end());
    ASSERT_EQ(type.layout.bytes(), type.offsets.size());
    ASSERT_EQ(type.layout.bounds().lower, *lowest);
    ASSERT_EQ(type.layout.bounds().upper, *highest + 1);

    Offsets visited;
    for (Cursor cursor(type.layout); visited.size() < type.offsets.size();) {
      const uint64_t most_bytes = random_cut(dice, type.offsets.size() - visited.size());
      const auto most_blocks = static_cast<uint32_t>(dice.between(1, 40));
      const Shape shape = cursor.next(most_bytes, most_blocks);
      ASSERT_TRUE(shape.bytes() > 0 && shape.bytes() <= most_bytes && shape.block_count <= most_blocks);
      for_each_block(shape, [&](int64_t offset, uint64_t length) { append_repeated(visited, {offset}, length, 1); });
    }
    ASSERT_EQ(visited, type.offsets);
  }
}

TEST(Layouts, StreamsReadAndWriteInAnyCuts) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    RandomType type(dice);
    const auto in_cuts = [&](auto move) {
      Stream stream = type.stream();
      for (uint64_t done = 0, cut = 0; done < type.offsets.size(); done += cut) {
        cut = random_cut(dice, type.offsets.size() - done);
        move(stream, done, cut);
      }
    };
    ByteVector data(type.offsets.size());
    in_cuts(
        [&](Stream& stream, uint64_t at, uint64_t cut) { std::memmove(&data[at], stream.view(cut, &data[at]), cut); });
    ASSERT_EQ(data, type.packed());

    data = dice.bytes(data.size());
    const ByteVector expected = type.memory_with(data);
    in_cuts([&](Stream& stream, uint64_t at, uint64_t cut) { stream.write(&data[at], cut); });
    ASSERT_EQ(type.memory, expected);
  }
}

TEST(Layouts, CopyBetweenUnlikeTypes) {
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    RandomType source(dice);
    RandomType destination(dice);
    ByteVector data = source.packed();
    data.resize(std::min(data.size(), destination.offsets.size()));
    const ByteVector expected = destination.memory_with(data);
    Stream from = source.stream();
    Stream to = destination.stream();
    copy_stream(to, from, data.size());
    ASSERT_EQ(destination.memory, expected) << "seed " << seed;
  }
}

TEST(Layouts, CopyBetweenTheSameBlocksInOtherPlaces) {
  Dice dice(1);
  const ByteVector source = dice.bytes(4096);
  for (const uint32_t length : {1, 2, 4, 8, 16, 3, 40}) {
    const std::array<Block, 2> to_pattern{{{100, length}, {0, length}}};
    const std::array<Block, 2> from_pattern{{{7, length}, {50, length}}};
    for (const bool has_pattern : {false, true}) {
      Shape to_shape{.offset = 5, .length = length, .count = 9, .stride = 300};
      Shape from_shape{.offset = 2000, .length = length, .count = 9, .stride = -200};
      if (has_pattern) set_pattern(to_shape, to_pattern), set_pattern(from_shape, from_pattern);
      ByteVector packed(to_shape.bytes());
      ByteVector expected(source.size());
      gather(packed.data(), source.data(), from_shape);
      scatter(expected.data(), to_shape, packed.data());

      ByteVector actual(source.size());
      const Layout to_layout(to_shape, 1, 0);
      const Layout from_layout(from_shape, 1, 0);
      Stream from(const_cast<std::byte*>(source.data()), from_layout);
      ASSERT_EQ(Stream(actual.data(), to_layout).write_while_alike(from, packed.size()), packed.size());
      ASSERT_EQ(actual, expected) << "blocks of " << length;
    }
  }
}

TEST(Layouts, OverflowIsRefused) {
  EXPECT_THROW(Layout(Shape::run(0, 8), 5, int64_t{1} << 62), Error);
  EXPECT_THROW(Layout(Shape::run(0, uint64_t{1} << 40), uint64_t{1} << 40, 0), Error);
}

TEST(Counts, AreNeverCutShort) {
  EXPECT_EQ(bytes_of(8, INT32_MAX), 8 * uint64_t{INT32_MAX});
  EXPECT_EQ(bytes_of(8, (size_t{1} << 32) + 1), (uint64_t{1} << 35) + 8);
  for (const uint64_t bytes : {bytes_of(8, -1), bytes_of(8, (size_t{1} << 61) + 1), bytes_of(32, SIZE_MAX)})
    EXPECT_GE(bytes, uint64_t{1} << 56);
}

}  // namespace
}  // namespace farside::test
