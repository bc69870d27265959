#include "checked_memory.hpp"

#include <algorithm>

#include "known_array.hpp"
#include "result.hpp"

namespace bench {

namespace {

// Past a shape's last block, to catch writes that run over.
constexpr std::size_t kGuardElements = 512;

bool only_reads(Operation operation) {
  return operation == Operation::get || operation == Operation::rget || operation == Operation::fetch;
}

bool fetches(Operation operation) { return only_reads(operation) || operation == Operation::get_sum; }

template <class Value>
Value value_after(std::int64_t times, Operation operation, Value first, Value sent) {
  if (times == 0 || only_reads(operation)) return first;
  if (operation == Operation::max) return std::max(first, sent);
  if (operation != Operation::sum && operation != Operation::get_sum) return sent;
  return static_cast<Value>(first + sent * static_cast<Value>(times));
}

std::size_t origin_elements(const Transfer& transfer) {
  return (transfer.origin ? transfer.origin->extent() : transfer.target.elements()) + kGuardElements;
}

}  // namespace

CheckedMemory::CheckedMemory(WindowKind kind, const Transfer& transfer)
    : transfer_(transfer),
      traffic_(transfer.traffic()),
      source_elements_(traffic_.sends() && !only_reads(transfer.operation) ? origin_elements(transfer) : 0),
      result_elements_(traffic_.sends() && fetches(transfer.operation) ? origin_elements(transfer) : 0),
      target_elements_(transfer.target.extent() + kGuardElements),
      window_(kind, transfer.target_shift + target_elements_ * bytes_of(transfer.element)),
      source_(heap_buffer<std::byte>(transfer.origin_shift + source_elements_ * bytes_of(transfer.element))),
      result_(heap_buffer<std::byte>(transfer.origin_shift + result_elements_ * bytes_of(transfer.element))) {
  visit_element(transfer.element, [this](auto value, MPI_Datatype) { this->fill<decltype(value)>(); });
}

void CheckedMemory::check(std::int64_t iterations) const {
  require_right_data(visit_element(
      transfer_.element, [&](auto value, MPI_Datatype) { return this->is_right<decltype(value)>(iterations); }));
}

template <class Value>
void CheckedMemory::fill() const {
  window_.visit_own<std::byte>([this](std::byte* memory) {
    if (traffic_.receives()) TargetArray<Value>(memory + transfer_.target_shift, target_elements_).fill();
    OriginArray<Value>(source(), source_elements_).fill();
    OriginArray<Value>(result(), result_elements_).fill();
  });
}

// Calls visit(position at the origin, position at the target, operations on it) for each element that had any.
template <class Visitor>
void CheckedMemory::for_each_element(std::int64_t iterations, Visitor visit) const {
  const Shape& shape = transfer_.target;
  const std::int64_t blocks = std::ssize(shape.block_starts);
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t times =
        transfer_.schedule == Schedule::next_block ? (iterations + blocks - 1 - block) / blocks : iterations;
    if (times == 0) return;
    for (std::size_t i = 0, length = shape.block_length; i < length; ++i) {
      const std::size_t n = block * length + i;
      visit(transfer_.origin ? transfer_.origin->position(n) : n, shape.block_starts[block] + i, times);
    }
  }
}

template <class Value>
bool CheckedMemory::is_right(std::int64_t iterations) const {
  const Operation operation = transfer_.operation;
  const auto expected = [operation](int origin, std::size_t at_origin, int target, std::size_t at_target,
                                    std::int64_t times) {
    return value_after(times, operation, TargetArray<Value>::first_value(target, at_target),
                       OriginArray<Value>::first_value(origin, at_origin));
  };
  const int rank = own_rank();
  bool right = true;

  const auto check_target = [&](std::byte* memory) {
    const TargetArray<Value> own(memory + transfer_.target_shift, target_elements_);
    const int origin = traffic_.origins.front();
    if (!only_reads(operation)) {
      for_each_element(iterations, [&](std::size_t at_origin, std::size_t at_target, std::int64_t times) {
        right &= own.take_expected(at_target, expected(origin, at_origin, rank, at_target, times));
      });
    }
    right &= own.is_as_filled();
  };
  const auto check_origin = [&] {
    const OriginArray<Value> fetched(result(), result_elements_);
    const int target = traffic_.targets.front();
    if (fetches(operation)) {
      for_each_element(iterations, [&](std::size_t at_origin, std::size_t at_target, std::int64_t times) {
        right &= fetched.take_expected(at_origin, expected(rank, at_origin, target, at_target, times - 1));
      });
    }
    right &= fetched.is_as_filled() && OriginArray<Value>(source(), source_elements_).is_as_filled();
  };
  window_.visit_own<std::byte>([&](std::byte* memory) {
    if (traffic_.receives()) check_target(memory);
    if (traffic_.sends()) check_origin();
  });
  return right;
}

}  // namespace bench
