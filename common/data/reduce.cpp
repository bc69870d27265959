#include "common/data/reduce.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "common/address.hpp"
#include "common/data/combine.hpp"
#include "common/data/copy.hpp"
#include "common/data/dispatch.hpp"

namespace farside {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

template <class T>
struct Complex {
  T re;
  T im;

  Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  Complex operator*(Complex other) const { return {re * other.re - im * other.im, re * other.im + im * other.re}; }
};

template <class Value, class Index = int32_t>
struct [[gnu::packed]] Pair {
  Value value;
  Index index;
};

template <class T>
constexpr bool kHasVectors = std::is_arithmetic_v<T> && sizeof(T) <= 8;

// For less than a vector, if the type has any.
template <Op Kind, class T, size_t VectorBytes>
void reduce_tail(std::byte* target, const std::byte* operands, size_t bytes) {
  size_t at = 0;
  if constexpr (VectorBytes == 64) {
    using Half [[gnu::vector_size(VectorBytes / 2)]] = T;
    if (bytes >= sizeof(Half)) reduce_one<Kind, Half>(target, operands), at = sizeof(Half);
  }
  for (; at < bytes; at += sizeof(T)) reduce_one<Kind, T>(target + at, operands + at);
}

template <Op Kind, class T, size_t VectorBytes>
void reduce_block(std::byte* target, const std::byte* operands, size_t bytes) {
  size_t at = 0;
  if constexpr (kHasVectors<T>) {
    using Vector [[gnu::vector_size(VectorBytes)]] = T;
    repeat<Unroll::yes>(bytes / VectorBytes, [&](uint64_t i) {
      reduce_one<Kind, Vector>(target + i * VectorBytes, operands + i * VectorBytes);
    });
    at = bytes - bytes % VectorBytes;
  }
  reduce_tail<Kind, T, VectorBytes>(target + at, operands + at, bytes - at);
}

// The loads go ahead of the stores, which would hold up those that look alike in their lower address bits.
template <Op Kind, class T, size_t VectorBytes>
void reduce_dense(std::byte* target, const std::byte* operands, size_t bytes) {
  size_t at = 0;
  if constexpr (kHasVectors<T>) {
    using Vector [[gnu::vector_size(VectorBytes)]] = T;
    for (Vector results[4]; at + sizeof results <= bytes; at += sizeof results) {
      repeat<Unroll::yes>(4, [&](uint64_t i) {
        std::memcpy(&results[i], target + at + i * VectorBytes, VectorBytes);
        reduce_one<Kind, Vector>(reinterpret_cast<std::byte*>(&results[i]), operands + at + i * VectorBytes);
      });
      repeat<Unroll::yes>(4, [&](uint64_t i) { std::memcpy(target + at + i * VectorBytes, &results[i], VectorBytes); });
    }
    for (; at + VectorBytes <= bytes; at += VectorBytes) reduce_one<Kind, Vector>(target + at, operands + at);
  }
  reduce_tail<Kind, T, VectorBytes>(target + at, operands + at, bytes - at);
}

template <Op Kind, class T>
void reduce_singles(std::byte* base, const Shape& shape, const std::byte* operands) {
  for_each_block<Unroll::yes>(shape, [&](int64_t offset, uint64_t) {
    reduce_one<Kind, T>(displace(base, offset), operands);
    operands += sizeof(T);
  });
}

template <Op Kind, class T, size_t VectorBytes>
void reduce_shaped(std::byte* base, const Shape& shape, const std::byte* operands) {
  if (shape.block_length() == sizeof(T)) return reduce_singles<Kind, T>(base, shape, operands);
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
    reduce_block<Kind, T, VectorBytes>(displace(base, offset), operands, length);
    operands += length;
  });
}

template <Op Kind, class T>
Reducer best_reducer() {
  // These are nearly all that programs accumulate at length, and each version adds to the component's size.
  if constexpr ((Kind == Op::sum || Kind == Op::max || Kind == Op::min) && kHasVectors<T>) {
    return {best_version<reduce_dense<Kind, T, 16>, reduce_dense<Kind, T, 32>, reduce_dense<Kind, T, 64>>(),
            best_version<reduce_shaped<Kind, T, 16>, reduce_shaped<Kind, T, 32>, reduce_shaped<Kind, T, 64>>(),
            reduce_one<Kind, T>};
  } else {
    return {best_version<reduce_dense<Kind, T, 16>, reduce_dense<Kind, T, 32>>(),
            best_version<reduce_shaped<Kind, T, 16>, reduce_shaped<Kind, T, 32>>(), reduce_one<Kind, T>};
  }
}

template <class T, Op... Kinds>
void define(ElementTraits& traits) {
  ((traits.reducers[static_cast<size_t>(Kinds)] = best_reducer<Kinds, T>()), ...);
}

template <class T, Op... Kinds>
ElementTraits traits_with() {
  ElementTraits traits{.size = sizeof(T)};
  traits.reducers[static_cast<size_t>(Op::replace)] = {
      [](std::byte* target, const std::byte* operands, size_t bytes) { copy_bytes(target, operands, bytes); }, scatter,
      [](std::byte* target, const std::byte* operand) { std::memmove(target, operand, sizeof(T)); }};
  traits.reducers[static_cast<size_t>(Op::no_op)] = {[](std::byte*, const std::byte*, size_t) {},
                                                     [](std::byte*, const Shape&, const std::byte*) {}};
  define<T, Kinds...>(traits);
  return traits;
}

// Only comparisons depend on the sign. The rest runs unsigned, and so wraps.
template <class T>
ElementTraits integer() {
  ElementTraits traits = traits_with<T, Op::max, Op::min>();
  define<std::make_unsigned_t<T>, Op::sum, Op::prod, Op::land, Op::lor, Op::lxor, Op::band, Op::bor, Op::bxor>(traits);
  return traits;
}
template <class T>
ElementTraits logical() {
  return traits_with<T, Op::land, Op::lor, Op::lxor>();
}
template <class T>
ElementTraits real() {
  return traits_with<T, Op::max, Op::min, Op::sum, Op::prod>();
}
template <class T>
ElementTraits complex() {
  return traits_with<Complex<T>, Op::sum, Op::prod>();
}
template <class... Members>
ElementTraits pair() {
  return traits_with<Pair<Members...>, Op::maxloc, Op::minloc>();
}

// MPI_SHORT_INT is the one element with a hole inside, so it travels as a shape of its own.
constexpr std::array<Block, 2> kShortIntPattern{{{0, sizeof(int16_t)}, {sizeof(int32_t), sizeof(int32_t)}}};
constexpr size_t kShortIntSize = sizeof(Pair<int16_t>);

}  // namespace

// clang-format off
const std::array<ElementTraits, kElements> element_traits{
    traits_with<uint8_t>(),
    integer<int8_t>(), integer<uint8_t>(), integer<int16_t>(), integer<uint16_t>(),
    integer<int32_t>(), integer<uint32_t>(), integer<int64_t>(), integer<uint64_t>(),
    logical<uint8_t>(), logical<uint16_t>(), logical<uint32_t>(), logical<uint64_t>(),
    real<float>(), real<double>(), real<long double>(), real<Quad>(),
    complex<float>(), complex<double>(), complex<long double>(), complex<Quad>(),
    pair<int16_t>(), pair<int32_t>(), pair<int64_t>(), pair<float>(), pair<double>(), pair<long double>(),
    pair<float, float>(), pair<double, double>(),
};
// clang-format on

Shape next_elements(Cursor& cursor, Element element, uint64_t max_bytes, uint32_t max_blocks) {
  if (element != Element::short_int) return cursor.next(max_bytes - max_bytes % size_of(element), max_blocks);
  Shape shape{.offset = cursor.take_run(sizeof(int16_t))};
  cursor.walk(sizeof(int32_t), [](const Shape&) {});
  set_pattern(shape, kShortIntPattern);
  return shape;
}

bool holds_whole_elements(const Shape& shape, Element element) {
  const size_t size = size_of(element);
  if (element == Element::short_int) return shape.bytes() == size;
  if (shape.block_length() != 0) return shape.block_length() == size || shape.block_length() % size == 0;
  const auto pattern = shape.pattern();
  return std::all_of(pattern.begin(), pattern.end(), [&](Block block) {
    return block.length == size || block.length % static_cast<uint32_t>(size) == 0;
  });
}

void reduce(Op op, Element element, std::byte* base, const Shape& shape, const std::byte* operands) {
  const Reducer& reducer = reducer_for(op, element);
  if (shape.is_run()) return reducer.dense(displace(base, shape.offset), operands, shape.length);
  if (element != Element::short_int || op == Op::no_op) return reducer.shaped(base, shape, operands);
  std::array<std::byte, kShortIntSize> packed{};
  gather_blocks(packed.data(), base, shape);
  reducer.dense(packed.data(), operands, packed.size());
  scatter_blocks(base, shape, packed.data());
}

}  // namespace farside
