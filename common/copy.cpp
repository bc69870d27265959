#include "common/copy.hpp"

#include "common/address.hpp"
#include "common/dispatch.hpp"

namespace farside {
namespace {

using Vector32 = uint8_t __attribute__((vector_size(32)));

// Up to here, an inline loop beats a call into the C library.
constexpr size_t kInlineBlock = 1024;

inline void copy_block(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes <= kTinyCopy) return copy_tiny(to, from, bytes);
  if (bytes <= kInlineBlock) return copy_vectors<Vector32>(to, from, bytes);
  copy_long(to, from, bytes);
}

// Length is that of every block, or zero if it is not a constant.
template <bool Gather, size_t Length>
void move_blocks(std::byte* packed, std::byte* base, const Shape& shape) {
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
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

const auto gather_kernel = best_version<move_shape<true>>();
const auto scatter_kernel = best_version<move_shape<false>>();

}  // namespace

void copy_long(std::byte* to, const std::byte* from, size_t bytes) {
  if (bytes > 0) std::memmove(to, from, bytes);
}

void gather(std::byte* packed, const std::byte* base, const Shape& shape) {
  if (shape.is_run()) return copy_bytes(packed, displace(base, shape.offset), shape.length);
  gather_kernel(packed, const_cast<std::byte*>(base), shape);
}

void scatter(std::byte* base, const Shape& shape, const std::byte* packed) {
  if (shape.is_run()) return copy_bytes(displace(base, shape.offset), packed, shape.length);
  scatter_kernel(const_cast<std::byte*>(packed), base, shape);
}

}  // namespace farside
