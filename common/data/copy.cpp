#include "common/data/copy.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>

#include "common/address.hpp"
#include "common/data/dispatch.hpp"

namespace farside {
namespace {

using Vector32 = uint8_t __attribute__((vector_size(32)));

constexpr size_t kInlineBlock = 1024;

constexpr auto copy_block = [](std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes <= kTinyCopy) {
    copy_tiny(to, from, bytes);
  } else if (bytes <= kInlineBlock) {
    copy_vectors<Vector32>(to, from, bytes);
  } else {
    copy_bytes(to, from, bytes);
  }
  return bytes;
};

// Calls walk(unrolled, copy), where copy(to, from, length) suits the shape's blocks and returns their length.
template <class Walk>
void with_copier_for(const Shape& shape, Walk walk) {
  const auto walk_with_length = [&]<size_t Length>(std::integral_constant<size_t, Length>) {
    walk(std::integral_constant<Unroll, Unroll::yes>(), [](std::byte* to, const std::byte* from, size_t) {
      std::memmove(to, from, Length);
      return Length;
    });
  };
  switch (shape.block_length()) {
    case 1:
      return walk_with_length(std::integral_constant<size_t, 1>());
    case 2:
      return walk_with_length(std::integral_constant<size_t, 2>());
    case 4:
      return walk_with_length(std::integral_constant<size_t, 4>());
    case 8:
      return walk_with_length(std::integral_constant<size_t, 8>());
    case 16:
      return walk_with_length(std::integral_constant<size_t, 16>());
    default:
      return walk(std::integral_constant<Unroll, Unroll::no>(), copy_block);
  }
}

template <bool Gather>
void move_shape(std::byte* packed, std::byte* base, const Shape& shape) {
  with_copier_for(shape, [&](auto unrolled, auto copy) {
    for_each_block<unrolled()>(shape, [&](int64_t offset, uint64_t length) {
      packed += Gather ? copy(packed, displace(base, offset), length) : copy(displace(base, offset), packed, length);
    });
  });
}

void copy_alike(std::byte* to, const Shape& to_shape, const std::byte* from, const Shape& from_shape) {
  with_copier_for(to_shape, [&](auto unrolled, auto copy) {
    const auto copy_one = [&](int64_t to_offset, uint64_t length, int64_t from_offset) {
      copy(displace(to, to_offset), displace(from, from_offset), length);
    };
    for_each_block<unrolled()>(to_shape, copy_one, from_shape);
  });
}

const auto alike_kernel = best_version<copy_alike>();
const auto gather_kernel = best_version<move_shape<true>>();
const auto scatter_kernel = best_version<move_shape<false>>();

}  // namespace

void copy_in_pieces(std::byte* to, const std::byte* from, size_t bytes) {
  for (size_t at = 0; at < bytes; at += kLongestPiece)
    std::memcpy(to + at, from + at, std::min(bytes - at, kLongestPiece));
}

void copy_streaming(std::byte* to, const std::byte* from, size_t bytes) {
  size_t at = std::min(-reinterpret_cast<uintptr_t>(to) % kCacheLine, bytes);
  copy_bytes(to, from, at);
#ifdef __x86_64__
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    const auto* source = reinterpret_cast<const __m128i*>(from + at);
    auto* destination = reinterpret_cast<__m128i*>(to + at);
    repeat<Unroll::yes>(4, [&](uint64_t i) { _mm_stream_si128(destination + i, _mm_loadu_si128(source + i)); });
  }
  _mm_sfence();
#endif
  std::memcpy(to + at, from + at, bytes - at);
}

void copy_blocks(std::byte* to, const Shape& to_shape, const std::byte* from, const Shape& from_shape) {
  alike_kernel(to, to_shape, from, from_shape);
}

void gather_blocks(std::byte* packed, const std::byte* base, const Shape& shape) {
  gather_kernel(packed, const_cast<std::byte*>(base), shape);
}

void scatter_blocks(std::byte* base, const Shape& shape, const std::byte* packed) {
  scatter_kernel(const_cast<std::byte*>(packed), base, shape);
}

}  // namespace farside
