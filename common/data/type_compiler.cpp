#include "common/data/type_compiler.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/error.hpp"

namespace farside {
namespace {

// A shape with at most this many blocks is cheaper to walk as part of a pattern than through a kernel call of its own.
constexpr uint64_t kFewBlocks = 16;
// A longer block gains nothing from a pattern.
constexpr uint64_t kLongBlock = uint64_t{1} << 20;

}  // namespace

void TypeCompiler::add_blocks(int64_t offset, uint64_t length, uint64_t count, int64_t stride) {
  add(levels_.back(), {.offset = offset, .length = length, .count = count, .stride = stride});
}

void TypeCompiler::begin_loop(uint64_t count, int64_t stride) { levels_.push_back({.count = count, .stride = stride}); }

void TypeCompiler::end_loop() {
  Level loop = std::move(levels_.back());
  levels_.pop_back();
  close_loose(loop);
  if (loop.shapes.empty()) return;
  if (loop.shapes.size() == 1) {
    Shape shape = loop.shapes.front();
    if (shape.count == 1) shape.stride = loop.stride;
    if (static_cast<int64_t>(shape.count) * shape.stride == loop.stride) {
      shape.count *= loop.count;
      return add(levels_.back(), shape);
    }
  }
  for (uint64_t pass = 0; pass < loop.count; ++pass) {
    for (Shape shape : loop.shapes) {
      shape.offset += static_cast<int64_t>(pass) * loop.stride;
      add(levels_.back(), shape);
    }
  }
}

Ref<TypeMap> TypeCompiler::finish() {
  close_loose(levels_.back());
  map_->shapes = std::move(levels_.back().shapes);
  for (const Shape& shape : map_->shapes) {
    const std::optional<Bounds> bounds = bounds_of(shape);
    if (!bounds) fail(Fault::range, "the datatype's extent overflows an address");
    const Bounds before = map_->bytes == 0 ? *bounds : map_->bounds;
    map_->bounds = {std::min(before.lower, bounds->lower), std::max(before.upper, bounds->upper)};
    map_->bytes += shape.bytes();
  }
  return std::move(map_);
}

void TypeCompiler::add(Level& level, const Shape& shape) {
  if (shape.bytes() == 0) return;
  if (!shape.blocks && shape.stride == static_cast<int64_t>(shape.length)) {
    add_loose(level, shape.offset, shape.bytes());
  } else if (shape.total_blocks() <= kFewBlocks) {
    for_each_block(shape, [&](int64_t offset, uint64_t length) { add_loose(level, offset, length); });
  } else {
    close_loose(level);
    level.shapes.push_back(shape);
  }
}

void TypeCompiler::add_loose(Level& level, int64_t offset, uint64_t length) {
  if (length > kLongBlock || !std::in_range<int32_t>(offset - level.loose_origin)) close_loose(level);
  if (length > kLongBlock) return level.shapes.push_back(Shape::run(offset, length));
  if (level.loose.empty()) level.loose_origin = offset;
  const Block block{static_cast<int32_t>(offset - level.loose_origin), static_cast<uint32_t>(length)};
  // Joining neighbours also keeps the two halves of a pair type in one block.
  if (!level.loose.empty()) {
    Block& last = level.loose.back();
    if (int64_t{last.offset} + last.length == block.offset && std::in_range<uint32_t>(last.length + length)) {
      last.length += block.length;
      return;
    }
  }
  level.loose.push_back(block);
}

void TypeCompiler::close_loose(Level& level) {
  if (level.loose.empty()) return;
  Shape shape = Shape::run(level.loose_origin, level.loose.front().length);
  if (level.loose.size() > 1) set_pattern(shape, map_->patterns.emplace_back(std::move(level.loose)));
  level.shapes.push_back(shape);
  level.loose.clear();
}

}  // namespace farside
