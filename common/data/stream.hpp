// A buffer with a layout, read or written as a stream of packed bytes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "common/address.hpp"
#include "common/data/copy.hpp"
#include "common/data/layout.hpp"

namespace farside {

struct Buffer {
  template <class MakeLayout>
  Buffer(std::byte* address, MakeLayout make_layout) : base(address), layout(make_layout()) {}

  std::byte* base;
  Layout layout;

  // Where the data starts, if the layout is one run.
  std::byte* start() const { return displace(base, layout.bounds().lower); }
};

class Stream {
 public:
  Stream(std::byte* base, const Layout& layout) : base_(base), cursor_(layout) {}
  explicit Stream(const Buffer& buffer) : Stream(buffer.base, buffer.layout) {}

  void read(std::byte* packed, uint64_t bytes) {
    cursor_.walk(bytes, [&](const Shape& shape) {
      gather(packed, base_, shape);
      packed += shape.bytes();
    });
  }
  void write(const std::byte* packed, uint64_t bytes) {
    cursor_.walk(bytes, [&](const Shape& shape) {
      scatter(base_, shape, packed);
      packed += shape.bytes();
    });
  }
  void skip(uint64_t bytes) {
    cursor_.walk(bytes, [](const Shape&) {});
  }

  // Copies block to block for as long as the two layouts are alike. Returns how much.
  uint64_t write_while_alike(Stream& from, uint64_t bytes) {
    uint64_t done = 0;
    while (done < bytes) {
      Cursor here = cursor_;
      Cursor there = from.cursor_;
      const Shape shape = here.next(bytes - done);
      const Shape source = there.next(bytes - done);
      if (!are_alike(shape, source)) break;
      copy_blocks(base_, shape, from.base_, source);
      cursor_ = here;
      from.cursor_ = there;
      done += shape.bytes();
    }
    return done;
  }

  uint64_t run_ahead() const { return cursor_.run_ahead(); }
  std::byte* take_run(uint64_t bytes) { return displace(base_, cursor_.take_run(bytes)); }
  std::byte* peek_run(uint64_t bytes) const { return Stream(*this).take_run(bytes); }
  // The next bytes, packed: in place if they are contiguous, else in `scratch`.
  const std::byte* view(uint64_t bytes, std::byte* scratch) {
    if (run_ahead() >= bytes) return take_run(bytes);
    read(scratch, bytes);
    return scratch;
  }

 private:
  std::byte* base_;
  Cursor cursor_;
};

// Small enough to stay in the first-level cache, and for any thread's stack.
using Scratch = std::array<std::byte, 8 * kKiB>;

inline void copy_stream(Stream& to, Stream& from, uint64_t bytes) {
  constexpr uint64_t kLongRun = 1024;
  Scratch scratch;
  bytes -= to.write_while_alike(from, bytes);
  while (bytes > 0) {
    const uint64_t source_run = std::min(from.run_ahead(), bytes);
    const uint64_t destination_run = std::min(to.run_ahead(), bytes);
    uint64_t step = std::max(source_run, destination_run);
    if (step < std::min(bytes, kLongRun)) {
      step = std::min<uint64_t>(bytes, scratch.size());
      from.read(scratch.data(), step);
      to.write(scratch.data(), step);
    } else if (step == source_run) {
      to.write(from.take_run(step), step);
    } else {
      from.read(to.take_run(step), step);
    }
    bytes -= step;
  }
}

}  // namespace farside
