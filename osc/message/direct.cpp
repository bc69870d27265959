#include "osc/message/direct.hpp"

#include <memory>

#include "common/error.hpp"

namespace farside {
namespace {

// Cuts an operation into pieces of at most `limit` bytes, and calls step(shape, operands, fetched) for each, with
// packed data, or null where the operation has none. Stops with false when the step does.
template <class Step>
[[gnu::noinline]] bool cut_into_pieces(const Operation& operation, uint64_t limit, Step step) {
  Cursor target(operation.target);
  Stream origin(operation.origin);
  Stream result(operation.result);
  Scratch packed_operands;
  Scratch packed_result;
  for (uint64_t left = operation.bytes; left > 0;) {
    uint64_t most = std::min(left, limit);
    if (operation.reads_origin()) most = std::min(most, std::max<uint64_t>(origin.run_ahead(), sizeof(Scratch)));
    if (operation.writes_result()) most = std::min(most, std::max<uint64_t>(result.run_ahead(), sizeof(Scratch)));
    const Shape shape = next_elements(target, operation.element, most);
    const uint64_t bytes = shape.bytes();

    const std::byte* operands = operation.reads_origin() ? origin.view(bytes, packed_operands.data()) : nullptr;
    std::byte* fetched = nullptr;
    if (operation.writes_result())
      fetched = result.run_ahead() >= bytes ? result.take_run(bytes) : packed_result.data();
    if (!step(shape, operands, fetched)) return false;
    if (fetched == packed_result.data()) result.write(fetched, bytes);
    left -= bytes;
  }
  return true;
}

// The same, without the cursors where one piece will do.
template <class Step>
bool for_each_piece(const Operation& operation, uint64_t limit, Step step) {
  const Shape* whole = operation.as_one_shape();
  if (!whole || operation.bytes > limit) return cut_into_pieces(operation, limit, step);
  return step(*whole, operation.reads_origin() ? operation.origin.start() : nullptr,
              operation.writes_result() ? operation.result.start() : nullptr);
}

// Walking a pattern for its bounds would take longer than the accumulate.
Bounds cover(const Shape& piece, const Operation& whole) {
  return piece.blocks || piece.bytes() == whole.bytes ? whole.bounds() : bounds_of(piece).value_or(whole.bounds());
}

}  // namespace

void run_mapped(const Operation& operation, std::byte* base, TargetLocks locks, size_t granularity) {
  if (operation.action == Action::compare_swap) {
    const auto held = locks.hold(RemoteAddress::of(base), operation.bytes);
    compare_and_swap(base, operation.origin.base, operation.expected, operation.result.base, operation.bytes);
  } else if (const Shape* shape = operation.as_one_shape(); shape && !is_atomic(operation.action)) {
    if (operation.action == Action::put) return scatter(base, *shape, operation.origin.start());
    gather(operation.result.start(), base, *shape);
  } else if (is_atomic(operation.action)) {
    for_each_piece(operation, granularity, [&](const Shape& shape, const std::byte* operands, std::byte* fetched) {
      accumulate_shape(locks, operation.op, operation.element, base, shape, cover(shape, operation), operands, fetched);
      return true;
    });
  } else if (operation.action == Action::put) {
    Stream target(base, operation.target);
    Stream origin(operation.origin);
    copy_stream(target, origin, operation.bytes);
  } else {
    Stream target(base, operation.target);
    Stream result(operation.result);
    copy_stream(result, target, operation.bytes);
  }
}

void run_mapped(const SmallOperation& operation, std::byte* base, TargetLocks locks, size_t granularity) {
  if (operation.action == Action::put) return copy_bytes(base, operation.origin, operation.bytes);
  if (operation.action == Action::get) return copy_bytes(operation.result, base, operation.bytes);
  if (operation.expected) return run_mapped(widened(operation), base, locks, granularity);
  accumulate_shape(locks, operation.op, operation.element, base, Shape::run(0, operation.bytes), operation.bounds(),
                   operation.origin, operation.result);
}

bool copy_remote(const Operation& operation, RemoteMemory& memory, RemoteAddress base) {
  return for_each_piece(operation, operation.bytes, [&](const Shape& shape, const std::byte* data, std::byte* fetched) {
    return fetched ? memory.read(base, shape, fetched) : memory.write(base, shape, data);
  });
}

bool accumulate_remote(const Operation& operation, RemoteMemory& memory, RemoteAddress base, TargetLocks locks,
                       size_t granularity) {
  const uint64_t limit = std::min({operation.bytes, granularity, kDefaultGranularity});
  const auto copy = std::make_unique_for_overwrite<std::byte[]>(limit);
  bool changed = false;
  const bool done =
      for_each_piece(operation, limit, [&](const Shape& shape, const std::byte* operands, std::byte* fetched) {
        const auto held = locks.hold(base, cover(shape, operation));
        const uint64_t bytes = shape.bytes();
        const bool only_replaces = operation.action == Action::accumulate && operation.op == Op::replace;
        if (!only_replaces && !memory.read(base, shape, copy.get())) return false;
        if (operation.action == Action::compare_swap) {
          // A swap that fails stores nothing.
          const bool matches = std::equal(copy.get(), copy.get() + bytes, operation.expected);
          if (matches && !memory.write(base, shape, operands)) return false;
          copy_bytes(fetched, copy.get(), bytes);
          return true;
        }
        if (fetched) copy_bytes(fetched, copy.get(), bytes);
        if (!operands) return true;
        if (!only_replaces) reducer_for(operation.op, operation.element).dense(copy.get(), operands, bytes);
        changed = true;
        return memory.write(base, shape, only_replaces ? operands : copy.get());
      });
  if (!done && changed) {
    fail(Fault::other, "the target's memory at ", base, " became unreachable in the middle of an accumulate");
  }
  return done;
}

}  // namespace farside
