#include "common/data/layout.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace farside {
namespace {

[[noreturn]] void refuse_overflow() { fail(Fault::range, "count times the datatype's extent overflows an address"); }

int64_t step(int64_t offset, uint64_t count, int64_t stride) {
  return static_cast<int64_t>(static_cast<uint64_t>(offset) + count * static_cast<uint64_t>(stride));
}

void join_if_dense(Shape& shape) {
  if (!shape.blocks && shape.stride == static_cast<int64_t>(shape.length)) {
    shape = Shape::run(shape.offset, shape.bytes());
  }
}

}  // namespace

Layout::Layout(const Shape& item, uint64_t count, int64_t extent) : only_(item), repeats_(count), extent_(extent) {
  const std::optional<Bounds> item_bounds = bounds_of(item);
  if (!item_bounds) refuse_overflow();
  measure(item.bytes(), *item_bounds);
  fold_repeats();
}

Layout::Layout(const TypeMap& item, uint64_t count, int64_t extent)
    : map_(&item), owner_(&item), repeats_(count), extent_(extent) {
  measure(item.bytes, item.bounds);
  if (item.shapes.size() == 1) {
    only_ = item.shapes.front();
    map_ = nullptr;
    fold_repeats();
  }
}

void Layout::measure(uint64_t item_bytes, Bounds item_bounds) {
  if (repeats_ == 0 || item_bytes == 0) return;
  const std::optional<Bounds> all = repeat_bounds(item_bounds, repeats_, extent_);
  if (!all || __builtin_mul_overflow(item_bytes, repeats_, &bytes_)) refuse_overflow();
  bounds_ = *all;
}

// Lets the shape's own repetition stand for the items where it can, so that one kernel call covers them all.
void Layout::fold_repeats() {
  join_if_dense(only_);
  if (only_.count == 1) only_.stride = extent_;
  if (repeats_ > 1 && step(0, only_.count, only_.stride) == extent_) {
    only_.count *= repeats_;
    repeats_ = 1;
    join_if_dense(only_);
  }
}

uint64_t Layout::total_blocks() const {
  uint64_t blocks = 0;
  for (const Shape& shape : shapes()) blocks += shape.total_blocks();
  return blocks * repeats_;
}

uint64_t Cursor::run_ahead() const {
  const Shape& shape = current();
  return (shape.blocks ? shape.blocks[block_].length : shape.length) - within_block_;
}

Shape Cursor::next(uint64_t max_bytes, uint32_t max_blocks) {
  const Shape& shape = current();
  Shape part = shape;
  part.offset = step(item_offset_ + shape.offset, repetition_, shape.stride);

  if (block_ == 0 && within_block_ == 0 && shape.length <= max_bytes && shape.block_count <= max_blocks) {
    part.count = shape.count - repetition_;
    if (part.bytes() > max_bytes) part.count = max_bytes / shape.length;
    pass_repetitions(shape, part.count);
    return part;
  }

  if (shape.blocks && within_block_ == 0 && run_ahead() <= max_bytes) {
    const std::span<const Block> rest = shape.pattern().subspan(block_);
    const size_t most = std::min<size_t>(rest.size(), max_blocks);
    part = {.offset = part.offset, .blocks = rest.data(), .common_length = shape.common_length};
    while (part.block_count < most && part.length + rest[part.block_count].length <= max_bytes) {
      part.length += rest[part.block_count++].length;
    }
    pass_blocks(shape, part.block_count);
    return part;
  }

  const uint64_t ahead = run_ahead();
  const int64_t block_offset = shape.blocks ? shape.blocks[block_].offset : 0;
  part = Shape::run(part.offset + block_offset + static_cast<int64_t>(within_block_), std::min(ahead, max_bytes));
  within_block_ += part.length;
  if (part.length == ahead) pass_blocks(shape, 1);
  return part;
}

void Cursor::pass_blocks(const Shape& shape, uint32_t blocks) {
  within_block_ = 0;
  block_ += blocks;
  if (block_ < shape.block_count) return;
  block_ = 0;
  pass_repetitions(shape, 1);
}

void Cursor::pass_repetitions(const Shape& shape, uint64_t repetitions) {
  repetition_ += repetitions;
  if (repetition_ < shape.count) return;
  repetition_ = 0;
  if (++shape_ < layout_->shapes().size()) return;
  shape_ = 0;
  item_offset_ = step(item_offset_, 1, layout_->extent_);
}

}  // namespace farside
