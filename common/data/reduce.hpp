// Reduction kernels for every predefined op and element. Open MPI's own give wrong answers for some.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/data/layout.hpp"

namespace farside {

enum class Op : uint8_t { max, min, sum, prod, land, band, lor, bor, lxor, bxor, maxloc, minloc, replace, no_op };
constexpr size_t kOps = static_cast<size_t>(Op::no_op) + 1;

// clang-format off
enum class Element : uint8_t {
  opaque,  // Bytes that can only be replaced or read.
  int8, uint8, int16, uint16, int32, uint32, int64, uint64,
  logical8, logical16, logical32, logical64,
  float32, float64, long_double, float128,
  complex32, complex64, complex_long_double, complex128,
  short_int, int_int, long_int, float_int, double_int, long_double_int, float_float, double_double,
};
// clang-format on
constexpr size_t kElements = static_cast<size_t>(Element::double_double) + 1;

// All take packed operands, and allow any alignment.
struct Reducer {
  void (*dense)(std::byte* target, const std::byte* operands, size_t bytes) = nullptr;
  // Every block must hold whole elements.
  void (*shaped)(std::byte* base, const Shape& shape, const std::byte* operands) = nullptr;
  void (*one)(std::byte* target, const std::byte* operand) = nullptr;
};

struct ElementTraits {
  size_t size = 1;  // Without padding.
  std::array<Reducer, kOps> reducers{};
};

extern const std::array<ElementTraits, kElements> element_traits;

inline size_t size_of(Element element) { return element_traits[static_cast<size_t>(element)].size; }
inline const Reducer& reducer_for(Op op, Element element) {
  return element_traits[static_cast<size_t>(element)].reducers[static_cast<size_t>(op)];
}
inline bool is_defined(Op op, Element element) { return reducer_for(op, element).dense != nullptr; }
constexpr bool can_compare_and_swap(Element element) {
  return element >= Element::int8 && element <= Element::logical64;
}

// Like Cursor::next, but never ends inside an element. `max_bytes` must allow one.
Shape next_elements(Cursor& cursor, Element element, uint64_t max_bytes, uint32_t max_blocks = Cursor::kAnyBlocks);
// Whether reduce() can take the shape. Those from next_elements() always pass.
bool holds_whole_elements(const Shape& shape, Element element);
void reduce(Op op, Element element, std::byte* base, const Shape& shape, const std::byte* operands);

}  // namespace farside
