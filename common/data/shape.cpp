#include "common/data/shape.hpp"

#include <algorithm>
#include <limits>

namespace farside {

std::optional<Bounds> repeat_bounds(Bounds one, uint64_t count, int64_t stride) {
  int64_t travel = 0;
  int64_t& moving = stride < 0 ? one.lower : one.upper;
  if (__builtin_mul_overflow(count - 1, stride, &travel) || __builtin_add_overflow(moving, travel, &moving)) return {};
  return one;
}

std::optional<Bounds> bounds_of(const Shape& shape) {
  int64_t lower = 0;
  auto upper = static_cast<int64_t>(shape.length);
  if (shape.blocks) {
    lower = std::numeric_limits<int64_t>::max();
    upper = std::numeric_limits<int64_t>::min();
    for (const Block block : shape.pattern()) {
      lower = std::min(lower, int64_t{block.offset});
      upper = std::max(upper, int64_t{block.offset} + block.length);
    }
  }
  if (upper < lower || __builtin_add_overflow(lower, shape.offset, &lower) ||
      __builtin_add_overflow(upper, shape.offset, &upper)) {
    return {};
  }
  return repeat_bounds({lower, upper}, shape.count, shape.stride);
}

void set_pattern(Shape& shape, std::span<const Block> pattern) {
  const uint32_t first = pattern.front().length;
  uint64_t length = 0;
  uint32_t differences = 0;
  for (const Block block : pattern) {
    length += block.length;
    differences |= block.length ^ first;
  }
  shape.blocks = pattern.data();
  shape.block_count = static_cast<uint32_t>(pattern.size());
  shape.length = length;
  shape.common_length = differences == 0 ? first : 0;
}

}  // namespace farside
