// Short blocks that a thread has freed lately, as in malloc. Using one again takes no lock.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <new>
#include <utility>

#include "common/address.hpp"

namespace farside {

// Steps of 16 bytes, and then eight for each power of two.
struct SizeClass {
  constexpr explicit SizeClass(size_t wanted) {
    const size_t last = std::max<size_t>(wanted, 1) - 1;
    const size_t shift = std::bit_width(last | 255) - 4;
    index = (shift - 4) * 8 + (last >> shift);
    bytes = ((last >> shift) + 1) << shift;
  }

  size_t index;
  size_t bytes;
};

class ThreadCache {
 public:
  static constexpr size_t kLongestBlock = 64 * kKiB;

  // It keeps nothing before this.
  void open() { room_ = 4 * kMiB; }
  // Null if there is none.
  std::byte* take(SizeClass size, size_t alignment) {
    Link*& first = bins_[size.index];
    if (!first || (reinterpret_cast<uintptr_t>(first) & (alignment - 1)) != 0) return nullptr;
    room_ += size.bytes;
    return reinterpret_cast<std::byte*>(std::exchange(first, first->next));
  }
  // False if there is no room.
  bool keep(void* block, SizeClass size) {
    Link*& first = bins_[size.index];
    const size_t count = first ? first->count : 0;
    if ((count >= kMostOfOneSize && count * size.bytes >= kLeastForOneSize) || size.bytes > room_) return false;
    room_ -= size.bytes;
    first = new (block) Link{first, count + 1};
    return true;
  }
  // Hands each block to `release`, and keeps none from now on.
  template <class Release>
  void close(Release release) {
    room_ = 0;
    for (Link*& first : bins_) {
      while (first) release(std::exchange(first, first->next));
    }
  }

 private:
  static constexpr size_t kMostOfOneSize = 7;
  static constexpr size_t kLeastForOneSize = 16 * kKiB;  // In bytes, which allows more of the shortest.

  // Lies in the block.
  struct Link {
    Link* next;
    size_t count;
  };

  std::array<Link*, SizeClass(kLongestBlock).index + 1> bins_{};
  size_t room_ = 0;
};

}  // namespace farside
