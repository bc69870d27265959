// The reduction kernels against scalar code.
#include "common/data/reduce.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <optional>

#include "dice.hpp"

namespace farside::test {
namespace {

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

// Each model draws values, and applies an op, or gives nothing if the op is not defined for it.
template <class T>
struct Logical {
  using Value = T;
  static T draw(Dice& dice) {
    return dice.one_in(3) ? 0 : static_cast<T>(dice.between(0, UINT32_MAX) << dice.between(0, 8 * sizeof(T) - 1));
  }
  static std::optional<T> apply(Op op, T a, T b) {
    if (op == Op::land) return a && b;
    if (op == Op::lor) return a || b;
    if (op == Op::lxor) return !a != !b;
    return {};
  }
};

template <class T>
struct Real {
  using Value = T;
  // Products and sums of these are exact.
  static T draw(Dice& dice) { return static_cast<T>(dice.around_zero(1000)) / 4; }
  static std::optional<T> apply(Op op, T a, T b) {
    if (op == Op::max) return std::max(a, b);
    if (op == Op::min) return std::min(a, b);
    if (op == Op::sum) return a + b;
    if (op == Op::prod) return a * b;
    return {};
  }
};

template <class T>
struct Integer : Logical<T> {
  static std::optional<T> apply(Op op, T a, T b) {
    if (op == Op::max) return std::max(a, b);
    if (op == Op::min) return std::min(a, b);
    if (op == Op::sum) return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
    if (op == Op::prod) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    if (op == Op::band) return a & b;
    if (op == Op::bor) return a | b;
    if (op == Op::bxor) return a ^ b;
    return Logical<T>::apply(op, a, b);
  }
};

template <class First, class Second>
struct [[gnu::packed]] Couple {
  First first;
  Second second;

  bool operator==(const Couple& other) const { return first == other.first && second == other.second; }
};

template <class T>
struct ComplexNumber {
  using Value = Couple<T, T>;
  static Value draw(Dice& dice) { return {Real<T>::draw(dice), Real<T>::draw(dice)}; }
  static std::optional<Value> apply(Op op, Value a, Value b) {
    if (op == Op::sum) return Value{a.first + b.first, a.second + b.second};
    if (op != Op::prod) return {};
    return Value{a.first * b.first - a.second * b.second, a.first * b.second + a.second * b.first};
  }
};

template <class T, class Index = int32_t>
struct Located {
  using Value = Couple<T, Index>;
  static Value draw(Dice& dice) {
    return {static_cast<T>(dice.around_zero(2)), static_cast<Index>(dice.around_zero(99))};
  }
  static std::optional<Value> apply(Op op, Value a, Value b) {
    if (op != Op::maxloc && op != Op::minloc) return {};
    if (a.first == b.first) return a.second < b.second ? a : b;
    return (a.first > b.first) == (op == Op::maxloc) ? a : b;
  }
};

// A model without its type, so that the test's body is compiled once.
struct Scalar {
  Element element;
  size_t size;
  void (*draw)(Dice&, std::byte* place);
  // Whether `after` is right; empty if the op is not defined.
  std::optional<bool> (*judge)(Op, const std::byte* before, const std::byte* operand, const std::byte* after);
};

template <class Value>
Value load(const std::byte* place) {
  Value value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

template <class Model>
Scalar scalar(Element element) {
  using Value = typename Model::Value;
  return {element, sizeof(Value),
          [](Dice& dice, std::byte* place) {
            const Value value = Model::draw(dice);
            std::memcpy(place, &value, sizeof value);
          },
          [](Op op, const std::byte* before, const std::byte* operand, const std::byte* after) -> std::optional<bool> {
            std::optional<Value> expected = Model::apply(op, load<Value>(before), load<Value>(operand));
            if (op == Op::replace || op == Op::no_op) expected = load<Value>(op == Op::replace ? operand : before);
            if (!expected) return {};
            return *expected == load<Value>(after);
          }};
}

const std::array<Scalar, kElements - 1> kScalars{scalar<Integer<int8_t>>(Element::int8),
                                                 scalar<Integer<uint8_t>>(Element::uint8),
                                                 scalar<Integer<int16_t>>(Element::int16),
                                                 scalar<Integer<uint16_t>>(Element::uint16),
                                                 scalar<Integer<int32_t>>(Element::int32),
                                                 scalar<Integer<uint32_t>>(Element::uint32),
                                                 scalar<Integer<int64_t>>(Element::int64),
                                                 scalar<Integer<uint64_t>>(Element::uint64),
                                                 scalar<Logical<uint8_t>>(Element::logical8),
                                                 scalar<Logical<uint16_t>>(Element::logical16),
                                                 scalar<Logical<uint32_t>>(Element::logical32),
                                                 scalar<Logical<uint64_t>>(Element::logical64),
                                                 scalar<Real<float>>(Element::float32),
                                                 scalar<Real<double>>(Element::float64),
                                                 scalar<Real<long double>>(Element::long_double),
                                                 scalar<Real<Quad>>(Element::float128),
                                                 scalar<ComplexNumber<float>>(Element::complex32),
                                                 scalar<ComplexNumber<double>>(Element::complex64),
                                                 scalar<ComplexNumber<long double>>(Element::complex_long_double),
                                                 scalar<ComplexNumber<Quad>>(Element::complex128),
                                                 scalar<Located<int16_t>>(Element::short_int),
                                                 scalar<Located<int32_t>>(Element::int_int),
                                                 scalar<Located<int64_t>>(Element::long_int),
                                                 scalar<Located<float>>(Element::float_int),
                                                 scalar<Located<double>>(Element::double_int),
                                                 scalar<Located<long double>>(Element::long_double_int),
                                                 scalar<Located<float, float>>(Element::float_float),
                                                 scalar<Located<double, double>>(Element::double_double)};

void check_reduction(Dice& dice, const Scalar& model, Op op, uint64_t elements, uint64_t blocks) {
  const uint64_t length = elements * model.size;
  const Shape shape{.offset = 64 + dice.around_zero(32),
                    .length = length,
                    .count = blocks,
                    .stride = static_cast<int64_t>(length + dice.between(1, 9))};
  const size_t misalignment = dice.between(0, 31);
  ByteVector before = dice.bytes(shape.offset + blocks * shape.stride + 64);
  ByteVector operands(misalignment + shape.bytes());
  const auto place = [&](uint64_t i) { return shape.offset + i / elements * shape.stride + i % elements * model.size; };
  const auto operand = [&](uint64_t i) { return &operands[misalignment + i * model.size]; };
  for (uint64_t i = 0; i < elements * blocks; ++i) {
    model.draw(dice, &before[place(i)]);
    model.draw(dice, operand(i));
  }
  const std::byte* sample = operand(0);
  ASSERT_EQ(is_defined(op, model.element), model.judge(op, sample, sample, sample).has_value());
  if (!is_defined(op, model.element)) return;

  ByteVector after = before;
  reduce(op, model.element, after.data(), shape, operand(0));
  for (uint64_t i = 0; i < elements * blocks; ++i) {
    ASSERT_TRUE(*model.judge(op, &before[place(i)], operand(i), &after[place(i)])) << i << " of " << elements;
    std::memcpy(&after[place(i)], &before[place(i)], model.size);
  }
  ASSERT_TRUE(after == before) << "bytes outside the shape changed";
}

TEST(Reductions, EveryOpAndElementMatchesScalarCode) {
  Dice dice(1);
  for (const Scalar& model : kScalars) {
    ASSERT_EQ(size_of(model.element), model.size);
    for (size_t op = 0; op < kOps; ++op) {
      SCOPED_TRACE(testing::Message() << "element " << static_cast<int>(model.element) << ", op " << op);
      for (const uint64_t elements : {1, 2, 3, 5, 7, 9, 15, 17, 31, 33, 63, 65, 129, 163}) {
        ASSERT_NO_FATAL_FAILURE(check_reduction(dice, model, static_cast<Op>(op), elements, 1));
        if (model.element == Element::short_int) continue;  // Its only other shape is one element with a hole.
        ASSERT_NO_FATAL_FAILURE(check_reduction(dice, model, static_cast<Op>(op), elements, 5));
      }
    }
  }
}

}  // namespace
}  // namespace farside::test
