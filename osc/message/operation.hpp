// One put, get or atomic, as every route takes it.
#pragma once

#include <cstdint>

#include "common/data/reduce.hpp"
#include "common/data/stream.hpp"
#include "osc/message/wire.hpp"

namespace farside {

// Open MPI's request object.
struct Request;

// Contiguous on all sides and shorter than kBorrowFrom, so that it makes one plain command.
struct SmallOperation {
  Bounds bounds() const { return {0, static_cast<int64_t>(bytes)}; }
  static const Layout* layout() { return nullptr; }

  Action action;
  Op op;
  Element element;
  uint64_t bytes;
  const std::byte* origin;
  std::byte* result;
  const std::byte* expected = nullptr;
};

struct Operation {
  // Built in place: these are too large to copy or to clear twice on the way of a small operation.
  template <class MakeTarget, class MakeOrigin, class MakeResult>
  Operation(Action what, Op how, MakeTarget make_target, MakeOrigin make_origin, MakeResult make_result)
      : action(what), op(how), target(make_target()), origin(make_origin()), result(make_result()) {}

  Action action;
  Op op;
  Element element = Element::opaque;
  Layout target;
  Buffer origin;  // Read if has_operands().
  Buffer result;  // Written if fetches().
  const std::byte* expected = nullptr;
  uint64_t bytes = 0;  // At most what each layout holds.
  Request* request = nullptr;

  Bounds bounds() const { return target.bounds(); }
  const Layout* layout() const { return &target; }
  bool reads_origin() const { return has_operands(action, op); }
  bool writes_result() const { return fetches(action); }
  bool is_packed() const { return origin.layout.is_run() && result.layout.is_run(); }
  bool is_contiguous() const { return target.is_run() && is_packed(); }
  // The target, if one kernel call can do it all.
  const Shape* as_one_shape() const {
    return bytes == target.bytes() && is_packed() && element != Element::short_int ? target.as_shape() : nullptr;
  }
};

inline Buffer packed_buffer(const std::byte* address, uint64_t bytes) {
  return {const_cast<std::byte*>(address), [=] { return Layout(bytes); }};
}

inline Operation widened(const SmallOperation& small) {
  Operation operation(
      small.action, small.op, [&] { return Layout(small.bytes); },
      [&] { return packed_buffer(small.origin, small.bytes); },
      [&] { return packed_buffer(small.result, small.bytes); });
  operation.element = small.element;
  operation.expected = small.expected;
  operation.bytes = small.bytes;
  return operation;
}

}  // namespace farside
