// One put, get or atomic, as every route takes it.
#pragma once

#include <cstdint>

#include "common/reduce.hpp"
#include "common/stream.hpp"
#include "osc/wire.hpp"

namespace farside {

// The host's request object.
struct Request;

struct Operation {
  Action action;
  Op op = Op::no_op;
  Element element = Element::opaque;
  Layout target;
  Buffer origin{};  // Read if has_operands().
  Buffer result{};  // Written if fetches().
  const std::byte* expected = nullptr;
  uint64_t bytes = 0;  // At most what each layout holds.
  Request* request = nullptr;

  bool reads_origin() const { return has_operands(action, op); }
  bool writes_result() const { return fetches(action); }
  bool is_contiguous() const { return target.is_run() && origin.layout.is_run() && result.layout.is_run(); }
};

}  // namespace farside
