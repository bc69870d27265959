#include "common/copy.hpp"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

#include <algorithm>

#include "common/address.hpp"
#include "common/dispatch.hpp"

namespace farside {
namespace {

using Vector32 = uint8_t __attribute__((vector_size(32)));

constexpr size_t kInlineBlock = 1024;
constexpr size_t kStep = 2 * kCacheLine;
constexpr size_t kPrefetchFrom = 128 * kKiB;
constexpr size_t kPrefetchDistance = 2 * kKiB;
// A copy that cannot stay in the last cache goes past it, and so need not read the lines that it overwrites.
constexpr size_t kStreamFrom = 16 * kMiB;

void prefetch_step(const std::byte* at) {
  __builtin_prefetch(displace(at, kPrefetchDistance));
  __builtin_prefetch(displace(at, kPrefetchDistance + kCacheLine));
}

void copy_step(std::byte* to, const std::byte* from) {
  copy_ends<Vector32>(to, from, kCacheLine);
  copy_ends<Vector32>(to + kCacheLine, from + kCacheLine, kCacheLine);
}

// For more than kStep bytes. The loops store whole cache lines.
void copy_lines(std::byte* to, const std::byte* from, size_t bytes) {
  const size_t last = bytes - kStep;
  size_t at = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  if (at != 0) copy_ends<Vector32>(to, from, kCacheLine);
  for (; at < last && bytes >= kPrefetchFrom; at += kStep) {
    prefetch_step(from + at);
    prefetch_step(to + at);
    copy_step(to + at, from + at);
  }
  for (; at < last; at += kStep) copy_step(to + at, from + at);
  copy_step(to + last, from + last);
}

inline void copy_block(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes <= kTinyCopy) return copy_tiny(to, from, bytes);
  if (bytes <= kInlineBlock) return copy_vectors<Vector32>(to, from, bytes);
  copy_long(to, from, bytes);
}

// Length is that of every block, or zero if it is not a constant.
template <bool Gather, size_t Length>
void move_blocks(std::byte* packed, std::byte* base, const Shape& shape) {
  for_each_block<Length == 0 ? Unroll::no : Unroll::yes>(shape, [&](int64_t offset, uint64_t length) {
    std::byte* to = Gather ? packed : displace(base, offset);
    const std::byte* from = Gather ? displace(base, offset) : packed;
    if constexpr (Length == 0) {
      copy_block(to, from, length);
      packed += length;
    } else {
      std::memmove(to, from, Length);
      packed += Length;
    }
  });
}

template <bool Gather>
void move_shape(std::byte* packed, std::byte* base, const Shape& shape) {
  switch (shape.block_length()) {
    case 1:
      return move_blocks<Gather, 1>(packed, base, shape);
    case 2:
      return move_blocks<Gather, 2>(packed, base, shape);
    case 4:
      return move_blocks<Gather, 4>(packed, base, shape);
    case 8:
      return move_blocks<Gather, 8>(packed, base, shape);
    case 16:
      return move_blocks<Gather, 16>(packed, base, shape);
    default:
      return move_blocks<Gather, 0>(packed, base, shape);
  }
}

const auto long_kernel = best_version<copy_lines>();
const auto gather_kernel = best_version<move_shape<true>>();
const auto scatter_kernel = best_version<move_shape<false>>();

}  // namespace

void copy_streaming(std::byte* to, const std::byte* from, size_t bytes) {
  size_t at = std::min(-reinterpret_cast<uintptr_t>(to) % kCacheLine, bytes);
  copy_bytes(to, from, at);
#ifdef __x86_64__
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    __builtin_prefetch(displace(from + at, kPrefetchDistance));
    const auto* source = reinterpret_cast<const __m128i*>(from + at);
    auto* destination = reinterpret_cast<__m128i*>(to + at);
    repeat<Unroll::yes>(4, [&](uint64_t i) { _mm_stream_si128(destination + i, _mm_loadu_si128(source + i)); });
  }
  _mm_sfence();
#endif
  std::memcpy(to + at, from + at, bytes - at);
}

void copy_long(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes >= kStreamFrom) return copy_streaming(to, from, bytes);
  if (bytes > 0) long_kernel(to, from, bytes);
}

void gather_blocks(std::byte* packed, const std::byte* base, const Shape& shape) {
  gather_kernel(packed, const_cast<std::byte*>(base), shape);
}

void scatter_blocks(std::byte* base, const Shape& shape, const std::byte* packed) {
  scatter_kernel(const_cast<std::byte*>(packed), base, shape);
}

}  // namespace farside
