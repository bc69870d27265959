// Copy kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "common/address.hpp"
#include "common/data/shape.hpp"

namespace farside {

constexpr size_t kTinyCopy = 16;

// Copies between one and two Words' worth of bytes.
template <class Word>
[[gnu::always_inline]] inline void copy_ends(std::byte* to, const std::byte* from, size_t bytes) {
  Word first;
  Word last;
  std::memcpy(&first, from, sizeof first);
  std::memcpy(&last, from + bytes - sizeof last, sizeof last);
  std::memcpy(to, &first, sizeof first);
  std::memcpy(to + bytes - sizeof last, &last, sizeof last);
}

// For 1 to kTinyCopy bytes. A word is stored once only: a rank that polls it may answer between two stores.
[[gnu::always_inline]] inline void copy_tiny(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes == 8) [[likely]] {
    std::memmove(to, from, 8);
  } else if (bytes == 4) {
    std::memmove(to, from, 4);
  } else if (bytes > 8) {
    copy_ends<uint64_t>(to, from, bytes);
  } else if (bytes > 4) {
    copy_ends<uint32_t>(to, from, bytes);
  } else if (bytes == 1) {
    *to = *from;
  } else {
    std::memmove(to, from, 2);
    if (bytes == 3) to[2] = from[2];
  }
}

using Vector16 = uint8_t __attribute__((vector_size(16)));

// For more than kTinyCopy bytes, in steps of two Vectors.
template <class Vector>
[[gnu::always_inline]] inline void copy_vectors(std::byte* to, const std::byte* from, size_t bytes) {
  constexpr size_t kStep = 2 * sizeof(Vector);
  if (bytes <= 2 * sizeof(Vector16)) return copy_ends<Vector16>(to, from, bytes);
  if (bytes <= kStep) return copy_ends<Vector>(to, from, bytes);
  for (size_t done = 0; done + kStep < bytes; done += kStep) copy_ends<Vector>(to + done, from + done, kStep);
  copy_ends<Vector>(to + bytes - kStep, from + bytes - kStep, kStep);
}

// Above some size the C library changes to other instructions, which lose on some processors.
constexpr size_t kLongestPiece = 128 * kKiB;

void copy_in_pieces(std::byte* to, const std::byte* from, size_t bytes);

// The buffers must not overlap.
inline void copy_bytes(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes - 1 < kTinyCopy) return copy_tiny(to, from, bytes);
  if (bytes - 1 < kLongestPiece) return void(std::memcpy(to, from, bytes));
  copy_in_pieces(to, from, bytes);
}

// The compiler's builtin would fetch the line only to read, unless the whole build demanded newer processors.
inline void prefetch_to_write(const std::byte* line) {
#ifdef __x86_64__
  asm volatile("prefetchw %0" : : "m"(*line));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Past the caches, where the processor can do that. Ends with a store fence.
void copy_streaming(std::byte* to, const std::byte* from, size_t bytes);

void gather_blocks(std::byte* packed, const std::byte* base, const Shape& shape);
void scatter_blocks(std::byte* base, const Shape& shape, const std::byte* packed);

// The shapes must be alike.
void copy_blocks(std::byte* to, const Shape& to_shape, const std::byte* from, const Shape& from_shape);

inline void gather(std::byte* packed, const std::byte* base, const Shape& shape) {
  if (shape.is_run()) return copy_bytes(packed, displace(base, shape.offset), shape.length);
  gather_blocks(packed, base, shape);
}

inline void scatter(std::byte* base, const Shape& shape, const std::byte* packed) {
  if (shape.is_run()) return copy_bytes(displace(base, shape.offset), packed, shape.length);
  scatter_blocks(base, shape, packed);
}

}  // namespace farside
