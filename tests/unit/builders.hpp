// The one place where the tests and the fuzzer spell out the fields of the product's aggregates.
#pragma once

#include "osc/message/exposure.hpp"
#include "osc/message/operation.hpp"
#include "osc/message/wire.hpp"
#include "osc/setup/route.hpp"

namespace farside::test {

inline Record make_record(RemoteAddress state, AddressRange memory, uint32_t unit, bool shareable) {
  return {.state = state, .memory = memory, .unit = unit, .shareable = shareable};
}

// Of a window of two ranks. Without memory, it is dynamic.
inline Exposure make_exposure(StateRegion& state, std::optional<AddressRange> memory) {
  return {.state = state, .memory = memory.value_or(AddressRange{RemoteAddress(0), 0}), .dynamic = !memory, .ranks = 2};
}

inline FrameHeader make_header(FrameKind kind, uint32_t sequence, uint32_t mark = 0, uint32_t fences = 0) {
  return {.token = 1, .source = 0, .fences = fences, .mark = mark, .sequence = sequence & kSequenceMask, .kind = kind};
}

// Atomics add 64-bit integers unless told otherwise.
inline Op usual_op(Action action) {
  if (!is_atomic(action)) return Op::no_op;
  return action == Action::compare_swap ? Op::replace : Op::sum;
}
inline Element usual_element(Action action) { return is_atomic(action) ? Element::uint64 : Element::opaque; }

inline Command make_command(Action action, uint64_t address, uint32_t length, uint8_t flags = 0) {
  return {action, usual_op(action), usual_element(action), flags, length, address};
}

// The origin's buffers are packed.
inline Operation make_operation(Action action, const Layout& target, std::byte* origin, std::byte* result) {
  const auto packed = [&] { return Layout(target.bytes()); };
  Operation operation(
      action, usual_op(action), [&] { return target; }, [&] { return Buffer(origin, packed); },
      [&] { return Buffer(result, packed); });
  operation.element = usual_element(action);
  operation.bytes = target.bytes();
  return operation;
}

// The bytes of the values, end to end.
template <class... Values>
std::vector<std::byte> concatenate(const Values&... values) {
  std::vector<std::byte> bytes((sizeof values + ...));
  std::byte* next = bytes.data();
  ((std::memcpy(next, &values, sizeof values), next += sizeof values), ...);
  return bytes;
}

}  // namespace farside::test
