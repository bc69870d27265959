#include "checked_memory.hpp"

#include <algorithm>
#include <cstring>

#include "result.hpp"

namespace bench {

namespace {

// Past a shape's last block, to catch writes that run over.
constexpr std::size_t kGuardElements = 512;

// An array at any alignment that starts out with whole numbers, which keep sums exact. Their period is a prime, so
// misplaced blocks show, their sign tells origin from target, and each rank starts at another.
template <class Value, unsigned kPeriod, int kSign>
class KnownArray {
 public:
  KnownArray(std::byte* memory, std::size_t size) : memory_(memory), size_(size) {}

  static Value first_value(int rank, std::size_t index) {
    return static_cast<Value>(kSign * (1 + static_cast<int>(static_cast<unsigned>(rank + index) % kPeriod)));
  }

  void fill() const {
    for (std::size_t i = 0; i < std::min<std::size_t>(size_, kPeriod); ++i) restore(i);
    for (std::size_t i = kPeriod; i < size_; i += kPeriod) {
      std::memcpy(address(i), memory_, std::min<std::size_t>(size_ - i, kPeriod) * sizeof(Value));
    }
  }

  // Restores the element's first value, so that is_as_filled() can then vouch for all others.
  bool take_expected(std::size_t index, Value expected) const {
    const bool right = at(index) == expected;
    restore(index);
    return right;
  }

  bool is_as_filled() const {
    for (std::size_t i = 0; i < std::min<std::size_t>(size_, kPeriod); ++i) {
      if (at(i) != first_value(rank_, i)) return false;
    }
    return size_ <= kPeriod || std::memcmp(address(kPeriod), memory_, (size_ - kPeriod) * sizeof(Value)) == 0;
  }

 private:
  std::byte* address(std::size_t index) const { return memory_ + index * sizeof(Value); }

  Value at(std::size_t index) const {
    Value value{};
    std::memcpy(&value, address(index), sizeof value);
    return value;
  }

  void restore(std::size_t index) const {
    const Value value = first_value(rank_, index);
    std::memcpy(address(index), &value, sizeof value);
  }

  std::byte* memory_;
  std::size_t size_;
  int rank_ = own_rank();
};

template <class Value>
using OriginArray = KnownArray<Value, 1021, 1>;
template <class Value>
using TargetArray = KnownArray<Value, 65521, -1>;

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
