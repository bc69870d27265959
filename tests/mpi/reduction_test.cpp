// Every predefined type with every op that the standard allows on it. The reference computes in long double, which
// holds all of their values exactly, or in wrapping 64-bit integers.
#include <algorithm>
#include <cstring>
#include <type_traits>

#include "fixture.hpp"

namespace farside::test {
namespace {

using Number = long double;

std::uint64_t bits_of(Number number) {
  return number < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(number))
                    : static_cast<std::uint64_t>(number);
}

struct Field {
  int offset = 0;
  int size = 0;
  Number (*load)(const std::uint8_t*) = nullptr;
  void (*store)(std::uint8_t*, Number) = nullptr;
};

template <typename T>
Field field(int offset = 0) {
  return {offset, sizeof(T),
          [](const std::uint8_t* from) {
            T value;
            std::memcpy(&value, from, sizeof value);
            return static_cast<Number>(value);
          },
          [](std::uint8_t* to, Number number) {
            const T value = std::is_integral_v<T> ? static_cast<T>(bits_of(number)) : static_cast<T>(number);
            std::memcpy(to, &value, sizeof value);
          }};
}

// The standard's groups of types, as bits. Its multi-language types take the same ops as Fortran integers.
enum Family {
  c_integer = 1,
  fortran_integer = 2,
  real = 4,
  logical = 8,
  complex = 16,
  byte = 32,
  pair = 64,
  text = 128
};
constexpr int integers = c_integer | fortran_integer;

struct Type {
  const char* name;
  MPI_Datatype handle;
  Family family;
  int extent;
  Field first;
  Field second;  // The imaginary part or the index, if any.
};

template <typename First, typename Second = void>
Type describe(const char* name, MPI_Datatype handle, Family family) {
  if constexpr (std::is_void_v<Second>) {
    return {name, handle, family, sizeof(First), field<First>(), {}};
  } else {
    struct Both {
      First first;
      Second second;
    };
    return {name, handle, family, sizeof(Both), field<First>(), field<Second>(offsetof(Both, second))};
  }
}

#define TYPE(handle, family, ...) describe<__VA_ARGS__>(#handle, handle, family)

// Fortran's 16-byte reals and integers are left out: they depend on the compiler that built MPI.
std::vector<Type> all_types() {
  return {TYPE(MPI_SIGNED_CHAR, c_integer, signed char),
          TYPE(MPI_UNSIGNED_CHAR, c_integer, unsigned char),
          TYPE(MPI_SHORT, c_integer, short),
          TYPE(MPI_UNSIGNED_SHORT, c_integer, unsigned short),
          TYPE(MPI_INT, c_integer, int),
          TYPE(MPI_UNSIGNED, c_integer, unsigned),
          TYPE(MPI_LONG, c_integer, long),
          TYPE(MPI_UNSIGNED_LONG, c_integer, unsigned long),
          TYPE(MPI_LONG_LONG, c_integer, long long),
          TYPE(MPI_UNSIGNED_LONG_LONG, c_integer, unsigned long long),
          TYPE(MPI_INT8_T, c_integer, std::int8_t),
          TYPE(MPI_INT16_T, c_integer, std::int16_t),
          TYPE(MPI_INT32_T, c_integer, std::int32_t),
          TYPE(MPI_INT64_T, c_integer, std::int64_t),
          TYPE(MPI_UINT8_T, c_integer, std::uint8_t),
          TYPE(MPI_UINT16_T, c_integer, std::uint16_t),
          TYPE(MPI_UINT32_T, c_integer, std::uint32_t),
          TYPE(MPI_UINT64_T, c_integer, std::uint64_t),
          TYPE(MPI_INTEGER, fortran_integer, MPI_Fint),
          TYPE(MPI_INTEGER1, fortran_integer, std::int8_t),
          TYPE(MPI_INTEGER2, fortran_integer, std::int16_t),
          TYPE(MPI_INTEGER4, fortran_integer, std::int32_t),
          TYPE(MPI_INTEGER8, fortran_integer, std::int64_t),
          TYPE(MPI_AINT, fortran_integer, MPI_Aint),
          TYPE(MPI_OFFSET, fortran_integer, MPI_Offset),
          TYPE(MPI_COUNT, fortran_integer, MPI_Count),
          TYPE(MPI_FLOAT, real, float),
          TYPE(MPI_DOUBLE, real, double),
          TYPE(MPI_LONG_DOUBLE, real, long double),
          TYPE(MPI_REAL, real, float),
          TYPE(MPI_REAL4, real, float),
          TYPE(MPI_REAL8, real, double),
          TYPE(MPI_DOUBLE_PRECISION, real, double),
          TYPE(MPI_C_BOOL, logical, std::uint8_t),
          TYPE(MPI_CXX_BOOL, logical, std::uint8_t),
          TYPE(MPI_LOGICAL, logical, MPI_Fint),
          TYPE(MPI_C_FLOAT_COMPLEX, complex, float, float),
          TYPE(MPI_C_DOUBLE_COMPLEX, complex, double, double),
          TYPE(MPI_C_LONG_DOUBLE_COMPLEX, complex, long double, long double),
          TYPE(MPI_CXX_FLOAT_COMPLEX, complex, float, float),
          TYPE(MPI_CXX_DOUBLE_COMPLEX, complex, double, double),
          TYPE(MPI_CXX_LONG_DOUBLE_COMPLEX, complex, long double, long double),
          TYPE(MPI_COMPLEX, complex, float, float),
          TYPE(MPI_COMPLEX8, complex, float, float),
          TYPE(MPI_COMPLEX16, complex, double, double),
          TYPE(MPI_DOUBLE_COMPLEX, complex, double, double),
          TYPE(MPI_BYTE, byte, std::uint8_t),
          TYPE(MPI_SHORT_INT, pair, short, int),
          TYPE(MPI_2INT, pair, int, int),
          TYPE(MPI_LONG_INT, pair, long, int),
          TYPE(MPI_FLOAT_INT, pair, float, int),
          TYPE(MPI_DOUBLE_INT, pair, double, int),
          TYPE(MPI_LONG_DOUBLE_INT, pair, long double, int),
          TYPE(MPI_2INTEGER, pair, MPI_Fint, MPI_Fint),
          TYPE(MPI_2REAL, pair, float, float),
          TYPE(MPI_2DOUBLE_PRECISION, pair, double, double),
          TYPE(MPI_CHAR, text, std::uint8_t),
          TYPE(MPI_WCHAR, text, wchar_t),
          TYPE(MPI_CHARACTER, text, std::uint8_t)};
}

struct Op {
  const char* name;
  MPI_Op handle;
  int families;
};

std::vector<Op> all_ops() {
  return {{"MPI_MAX", MPI_MAX, integers | real},
          {"MPI_MIN", MPI_MIN, integers | real},
          {"MPI_SUM", MPI_SUM, integers | real | complex},
          {"MPI_PROD", MPI_PROD, integers | real | complex},
          {"MPI_LAND", MPI_LAND, c_integer | logical},
          {"MPI_LOR", MPI_LOR, c_integer | logical},
          {"MPI_LXOR", MPI_LXOR, c_integer | logical},
          {"MPI_BAND", MPI_BAND, integers | byte},
          {"MPI_BOR", MPI_BOR, integers | byte},
          {"MPI_BXOR", MPI_BXOR, integers | byte},
          {"MPI_MAXLOC", MPI_MAXLOC, pair},
          {"MPI_MINLOC", MPI_MINLOC, pair},
          {"MPI_REPLACE", MPI_REPLACE, ~0},
          {"MPI_NO_OP", MPI_NO_OP, ~0}};
}

struct Value {
  Number first, second;
  bool operator==(const Value&) const = default;
};

Value load(const Type& type, const std::uint8_t* from) {
  return {type.first.load(from), type.second.load ? type.second.load(from + type.second.offset) : 0};
}

void store(const Type& type, std::uint8_t* to, const Value& value) {
  type.first.store(to, value.first);
  if (type.second.store) type.second.store(to + type.second.offset, value.second);
}

Value combine(MPI_Op op, const Type& type, const Value& a, const Value& b) {
  const auto scalar = [](auto number) { return Value{static_cast<Number>(number), 0}; };
  const bool wraps = type.family & integers;
  if (op == MPI_REPLACE) return b;
  if (op == MPI_MAX) return scalar(std::max(a.first, b.first));
  if (op == MPI_MIN) return scalar(std::min(a.first, b.first));
  if (op == MPI_SUM)
    return wraps ? scalar(bits_of(a.first) + bits_of(b.first)) : Value{a.first + b.first, a.second + b.second};
  if (op == MPI_PROD)
    return wraps ? scalar(bits_of(a.first) * bits_of(b.first))
                 : Value{a.first * b.first - a.second * b.second, a.first * b.second + a.second * b.first};
  if (op == MPI_LAND) return scalar(a.first != 0 && b.first != 0);
  if (op == MPI_LOR) return scalar(a.first != 0 || b.first != 0);
  if (op == MPI_LXOR) return scalar((a.first != 0) != (b.first != 0));
  if (op == MPI_BAND) return scalar(bits_of(a.first) & bits_of(b.first));
  if (op == MPI_BOR) return scalar(bits_of(a.first) | bits_of(b.first));
  if (op == MPI_BXOR) return scalar(bits_of(a.first) ^ bits_of(b.first));
  if (op == MPI_NO_OP) return a;
  if (a.first == b.first) return {a.first, std::min(a.second, b.second)};
  return (a.first > b.first) == (op == MPI_MAXLOC) ? a : b;
}

// Small values, with zeros and ties, and noise in the padding. Negative ones become huge in unsigned types, where sums
// and products then wrap.
Bytes sample(const Type& type, int count, int seed) {
  Bytes bytes = noise(count * type.extent, seed);
  const Bytes draws = noise(2 * count, ~seed);
  for (int i = 0; i < count; ++i) {
    Number first = type.family == logical ? draws[2 * i] % 2 : draws[2 * i] % 7 * 3 - 9;
    if (type.family & (real | complex)) first /= 4;
    store(type, &bytes[i * type.extent], {first, static_cast<Number>(draws[2 * i + 1] % 9 - 4)});
  }
  return bytes;
}

// Compares fields by value, as long double has unspecified bytes, and the padding between them by bytes.
testing::AssertionResult same_elements(const Type& type, const std::uint8_t* actual, const Bytes& expected) {
  Bytes padding(actual, actual + expected.size());
  for (std::size_t at = 0; at < expected.size(); at += type.extent) {
    const Value got = load(type, actual + at);
    const Value wanted = load(type, &expected[at]);
    if (got != wanted)
      return testing::AssertionFailure() << "element " << at / type.extent << " is (" << got.first << ", " << got.second
                                         << "), not (" << wanted.first << ", " << wanted.second << ")";
    for (const Field& part : {type.first, type.second})
      std::copy_n(&expected[at + part.offset], part.size, &padding[at + part.offset]);
  }
  return same_bytes(padding.data(), expected) << " (padding)";
}

enum class Form { accumulate, get_accumulate, fetch_and_op, compare_and_swap };

// One call to the next rank. All ranks use the same data, so each knows what it receives.
class Trial {
 public:
  Trial(const Window& window, int offset, const Type& type, const Op& op, Form form, int count)
      : window_(window), offset_(offset), type_(type), op_(op), form_(form), count_(count) {
    const int elements = count + 1;  // The last must stay untouched.
    expected_ = sample(type, elements, offset);
    source_ = sample(type, elements, offset + 1);
    expected_result_ = result_ = sample(type, elements, offset + 2);
    compare_ = op.handle == MPI_REPLACE ? expected_ : source_;
    std::copy(expected_.begin(), expected_.end(), window.data() + offset);
    for (int at = 0; at < count * type.extent; at += type.extent) {
      const Value old = load(type, &expected_[at]);
      if (form != Form::accumulate) store(type, &expected_result_[at], old);
      store(type, &expected_[at], combine(op.handle, type, old, load(type, &source_[at])));
    }
  }

  int end() const { return offset_ + static_cast<int>(expected_.size()); }

  void issue() {
    const MPI_Aint where = window_.at(world.next, offset_);
    MPI_Datatype type = type_.handle;
    if (form_ == Form::accumulate)
      MPI_Accumulate(source_.data(), count_, type, world.next, where, count_, type, op_.handle, window_);
    else if (form_ == Form::get_accumulate)
      MPI_Get_accumulate(source_.data(), count_, type, result_.data(), count_, type, world.next, where, count_, type,
                         op_.handle, window_);
    else if (form_ == Form::fetch_and_op)
      MPI_Fetch_and_op(source_.data(), result_.data(), type, world.next, where, op_.handle, window_);
    else
      MPI_Compare_and_swap(source_.data(), compare_.data(), result_.data(), type, world.next, where, window_);
  }

  void check() const {
    EXPECT_TRUE(same_elements(type_, window_.data() + offset_, expected_)) << "at the target of " << name();
    EXPECT_TRUE(same_elements(type_, result_.data(), expected_result_)) << "in the result of " << name();
  }

 private:
  std::string name() const {
    return (testing::Message() << op_.name << " on " << count_ << " " << type_.name << " at offset " << offset_)
        .GetString();
  }

  const Window& window_;
  int offset_;
  Type type_;
  Op op_;
  Form form_;
  int count_;
  Bytes source_, compare_, result_, expected_, expected_result_;
};

// Compare-and-swap acts as MPI_REPLACE when it matches and as MPI_NO_OP when it does not.
bool is_allowed(Form form, const Op& op, const Type& type) {
  if (form == Form::compare_and_swap)
    return (op.handle == MPI_REPLACE || op.handle == MPI_NO_OP) && (type.family & (integers | logical | byte));
  return (op.families & type.family) && (form != Form::accumulate || op.handle != MPI_NO_OP);
}

// Runs each trial aligned, and again with its first element across a cache line.
void check_every_type_and_op(Kind kind, Form form, int count) {
  const Window window(kind, mib, {.zeroed = false});
  std::vector<Trial> trials;
  const auto run_trials = [&] {
    window.epoch([&] {
      for (Trial& trial : trials) trial.issue();
    });
    for (const Trial& trial : trials) trial.check();
    trials.clear();
  };
  for (const Type& type : all_types()) {
    for (const Op& op : all_ops()) {
      if (!is_allowed(form, op, type)) continue;
      for (const int misalignment : {0, 63}) {
        const int line = trials.empty() ? 0 : (trials.back().end() + 63) / 64 * 64;
        trials.emplace_back(window, line + misalignment, type, op, form, count);
      }
    }
    if (!trials.empty() && trials.back().end() > mib / 2) run_trials();
  }
  run_trials();
}

// Long enough for a 64-byte vector of the narrowest type, and a remainder.
int bulk_count() { return options.reduced ? 5 : 67; }

using Reductions = KindTest;
INSTANTIATE_FOR(Reductions, all_kinds());

TEST_P(Reductions, Accumulate) { check_every_type_and_op(kind(), Form::accumulate, bulk_count()); }
TEST_P(Reductions, AccumulateOneElement) { check_every_type_and_op(kind(), Form::accumulate, 1); }
TEST_P(Reductions, GetAccumulate) { check_every_type_and_op(kind(), Form::get_accumulate, bulk_count()); }
TEST_P(Reductions, FetchAndOp) { check_every_type_and_op(kind(), Form::fetch_and_op, 1); }
TEST_P(Reductions, CompareAndSwap) { check_every_type_and_op(kind(), Form::compare_and_swap, 1); }

// Elements of every size must survive being cut into messages.
TEST_P(Reductions, LargeArraysOfWideAndPaddedTypes) {
  const int bytes = scaled(300 * kib);
  const Window window(kind(), bytes + 64);
  for (const Type& type : {TYPE(MPI_SHORT_INT, pair, short, int), TYPE(MPI_LONG_DOUBLE_INT, pair, long double, int),
                           TYPE(MPI_C_DOUBLE_COMPLEX, complex, double, double)}) {
    const Op op = type.family == pair ? Op{"MPI_MINLOC", MPI_MINLOC, pair} : Op{"MPI_PROD", MPI_PROD, complex};
    Trial trial(window, 0, type, op, Form::get_accumulate, bytes / type.extent);
    window.epoch([&] { trial.issue(); });
    trial.check();
  }
}

}  // namespace
}  // namespace farside::test
