// Where the bytes of `count` items of a datatype lie, and the one walker over them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <span>
#include <vector>

#include "common/data/shape.hpp"
#include "common/ref.hpp"

namespace farside {

// A compiled datatype that is more than one strided block. Immutable.
struct TypeMap : Counted {
  TypeMap() : Counted("layout") {}

  std::vector<Shape> shapes;
  std::deque<std::vector<Block>> patterns;  // What the shapes point to.
  uint64_t bytes = 0;
  Bounds bounds{0, 0};
};

// The bytes of `count` items of a predefined type. More than any window holds if the count is negative or too large.
template <class Count>
constexpr uint64_t bytes_of(uint64_t item_size, Count count) {
  constexpr uint64_t kTooMany = uint64_t{1} << 56;
  if constexpr (sizeof count <= sizeof(uint32_t)) return item_size * static_cast<uint64_t>(count);
  return item_size * std::min(static_cast<uint64_t>(count), kTooMany);
}

// A value, cheap to make for each call. It borrows its TypeMap.
class Layout {
 public:
  explicit Layout(uint64_t bytes = 0)
      : only_(Shape::run(0, bytes)), bytes_(bytes), bounds_{0, static_cast<int64_t>(bytes)} {}
  // These two throw if the result does not fit the address space.
  Layout(const Shape& item, uint64_t count, int64_t extent);
  Layout(const TypeMap& item, uint64_t count, int64_t extent);

  uint64_t bytes() const { return bytes_; }
  Bounds bounds() const { return bounds_; }
  bool is_run() const { return as_shape() && only_.is_run(); }
  // Null if it takes more than one.
  const Shape* as_shape() const { return repeats_ == 1 && !map_ ? &only_ : nullptr; }
  uint64_t total_blocks() const;
  // Whoever keeps the layout past the call must hold a reference to this, if there is one.
  const TypeMap* borrowed() const { return owner_; }

 private:
  friend class Cursor;

  std::span<const Shape> shapes() const { return map_ ? std::span(map_->shapes) : std::span(&only_, 1); }
  void measure(uint64_t item_bytes, Bounds item_bounds);
  void fold_repeats();

  Shape only_;
  const TypeMap* map_ = nullptr;  // Null: the item is only_.
  const TypeMap* owner_ = nullptr;
  uint64_t repeats_ = 1;
  int64_t extent_ = 0;
  uint64_t bytes_ = 0;
  Bounds bounds_{0, 0};
};

// Cuts a layout into shapes, in the order of the packed data.
class Cursor {
 public:
  static constexpr uint32_t kAnyBlocks = std::numeric_limits<uint32_t>::max();

  explicit Cursor(const Layout& layout) : layout_(&layout) {}

  // The largest next shape with at most `max_bytes` (not zero) of data and `max_blocks` in its pattern. Data must be
  // left.
  Shape next(uint64_t max_bytes, uint32_t max_blocks = kAnyBlocks);
  // How many of the next bytes are contiguous.
  uint64_t run_ahead() const;
  // Passes `bytes`, which run_ahead() must allow, and returns their offset.
  int64_t take_run(uint64_t bytes) {
    const Shape shape = next(bytes);
    return shape.offset + (shape.blocks ? shape.blocks[0].offset : 0);
  }

  // Calls visit(shape) until `bytes` are passed.
  template <class Visit>
  void walk(uint64_t bytes, Visit visit) {
    while (bytes > 0) {
      const Shape shape = next(bytes);
      bytes -= shape.bytes();
      visit(shape);
    }
  }

 private:
  const Shape& current() const { return layout_->shapes()[shape_]; }
  void pass_blocks(const Shape& shape, uint32_t blocks);
  void pass_repetitions(const Shape& shape, uint64_t repetitions);

  const Layout* layout_;
  int64_t item_offset_ = 0;
  size_t shape_ = 0;
  uint64_t repetition_ = 0;
  uint32_t block_ = 0;
  uint64_t within_block_ = 0;
};

}  // namespace farside
