#include "transfer.hpp"

#include "buffer.hpp"
#include "epochs.hpp"
#include "result.hpp"
#include "window.hpp"

namespace bench {

namespace {

// Past the shape's last block, to catch writes that run over.
constexpr std::size_t kGuardElements = 512;

// Whole numbers keep sums exact. Their periods are primes, so misplaced blocks show, and their signs tell them apart.
double first_origin_value(std::size_t index) { return static_cast<double>(1 + index % 1021); }
double first_target_value(std::size_t index) { return -static_cast<double>(1 + index % 65521); }

bool reads_target(Operation operation) {
  return operation == Operation::get || operation == Operation::rget || operation == Operation::fetch;
}

// The memory of both ranks, filled with known values.
class CheckedMemory {
 public:
  CheckedMemory(WindowKind kind, const Shape& shape)
      : shape_(shape),
        target_elements_(shape.extent() + kGuardElements),
        window_(kind, target_elements_ * sizeof(double)),
        origin_(heap_buffer<double>(shape.elements())) {
    if (is_origin()) {
      for (std::size_t i = 0; i < shape.elements(); ++i) origin_[i] = first_origin_value(i);
    }
    window_.visit_at_target<double>([this](double* target) {
      for (std::size_t i = 0; i < target_elements_; ++i) target[i] = first_target_value(i);
    });
  }

  const Window& window() const { return window_; }
  double* origin() const { return origin_.get(); }

  // Collective. Throws NoResult unless memory holds what `iterations` of the operation leave.
  void check(Operation operation, std::int64_t iterations) const {
    bool right = !is_origin() || origin_is_right(operation);
    window_.visit_at_target<double>([&](double* target) { right = target_is_right(target, operation, iterations); });
    require_right_data(right);
  }

 private:
  template <class Visitor>
  void for_each_element(Visitor visit) const {
    std::size_t at_origin = 0;
    for (const std::size_t start : shape_.block_starts) {
      for (int i = 0; i < shape_.block_length; ++i) visit(at_origin++, start + i);
    }
  }

  bool origin_is_right(Operation operation) const {
    bool right = true;
    for_each_element([&](std::size_t at_origin, std::size_t at_target) {
      right &= origin_[at_origin] ==
               (reads_target(operation) ? first_target_value(at_target) : first_origin_value(at_origin));
    });
    return right;
  }

  // Undoes the expected effect, after which every element must have its first value.
  bool target_is_right(double* target, Operation operation, std::int64_t iterations) const {
    if (!reads_target(operation)) {
      for_each_element([&](std::size_t at_origin, std::size_t at_target) {
        const double sent = first_origin_value(at_origin);
        target[at_target] -=
            operation == Operation::sum ? sent * static_cast<double>(iterations) : sent - first_target_value(at_target);
      });
    }
    for (std::size_t i = 0; i < target_elements_; ++i) {
      if (target[i] != first_target_value(i)) return false;
    }
    return true;
  }

  const Shape& shape_;
  std::size_t target_elements_;
  Window window_;
  Buffer<double> origin_;
};

// The arguments that all operations share.
struct Call {
  double* origin;
  int origin_count;
  MPI_Datatype origin_type;
  MPI_Aint displacement;
  int target_count;
  MPI_Datatype target_type;
  MPI_Win win;
};

template <Operation kOperation>
void issue(const Call& call) {
  const auto& [origin, count, type, displacement, target_count, target_type, win] = call;
  if constexpr (kOperation == Operation::put) {
    MPI_Put(origin, count, type, kTarget, displacement, target_count, target_type, win);
  } else if constexpr (kOperation == Operation::get) {
    MPI_Get(origin, count, type, kTarget, displacement, target_count, target_type, win);
  } else if constexpr (kOperation == Operation::fetch) {
    MPI_Get_accumulate(nullptr, 0, type, origin, count, type, kTarget, displacement, target_count, target_type,
                       MPI_NO_OP, win);
  } else if constexpr (kOperation == Operation::rget) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Rget(origin, count, type, kTarget, displacement, target_count, target_type, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Accumulate(origin, count, type, kTarget, displacement, target_count, target_type,
                   kOperation == Operation::sum ? MPI_SUM : MPI_REPLACE, win);
  }
}

template <Operation kOperation>
Timing time_calls(const std::vector<Call>& calls, Sync sync, double seconds) {
  const Call& first = calls.front();
  if (calls.size() == 1) return time_epochs(first.win, sync, seconds, [first] { issue<kOperation>(first); });
  return time_epochs(first.win, sync, seconds, [&calls] {
    for (const Call& call : calls) issue<kOperation>(call);
  });
}

Timing time_calls(Operation operation, const std::vector<Call>& calls, Sync sync, double seconds) {
  switch (operation) {
    case Operation::put:
      return time_calls<Operation::put>(calls, sync, seconds);
    case Operation::get:
      return time_calls<Operation::get>(calls, sync, seconds);
    case Operation::sum:
      return time_calls<Operation::sum>(calls, sync, seconds);
    case Operation::replace:
      return time_calls<Operation::replace>(calls, sync, seconds);
    case Operation::fetch:
      return time_calls<Operation::fetch>(calls, sync, seconds);
    case Operation::rget:
      break;
  }
  return time_calls<Operation::rget>(calls, sync, seconds);
}

std::vector<Call> call_per_block(const CheckedMemory& memory, const Shape& shape, Operation operation) {
  constexpr int kDoubleBytes = sizeof(double);
  const bool as_bytes = operation == Operation::replace || operation == Operation::fetch;
  MPI_Datatype type = as_bytes ? MPI_BYTE : MPI_DOUBLE;
  const int count = shape.block_length * (as_bytes ? kDoubleBytes : 1);
  std::vector<Call> calls;
  calls.reserve(shape.block_starts.size());
  for (const MPI_Aint start : shape.block_starts) {
    calls.push_back({memory.origin() + calls.size() * shape.block_length, count, type,
                     memory.window().start() + start * kDoubleBytes, count, type, memory.window().handle()});
  }
  return calls;
}

Call call_through_type(const CheckedMemory& memory, const Shape& shape, MPI_Datatype type) {
  const Window& window = memory.window();
  return {memory.origin(), static_cast<int>(shape.elements()), MPI_DOUBLE, window.start(), 1, type, window.handle()};
}

}  // namespace

double time_transfer(const Options& options, Operation operation, const Shape& shape, Sync sync) {
  const CheckedMemory memory(options.window, shape);
  Timing timing{};
  if (shape.make_type) {
    MPI_Datatype type = shape.make_type();
    MPI_Type_commit(&type);
    timing = time_calls(operation, {call_through_type(memory, shape, type)}, sync, options.seconds_per_row);
    MPI_Type_free(&type);
  } else {
    timing = time_calls(operation, call_per_block(memory, shape, operation), sync, options.seconds_per_row);
  }
  memory.check(operation, timing.iterations);
  return timing.seconds_each;
}

double time_sum_through_new_type(const Options& options, Patch patch) {
  const Shape shape = subarray(patch);
  const CheckedMemory memory(options.window, shape);
  Call call = call_through_type(memory, shape, MPI_DATATYPE_NULL);
  const Timing timing = time_epochs(call.win, Sync::flush, options.seconds_per_row, [&call, patch] {
    call.target_type = patch.make_subarray_type();
    MPI_Type_commit(&call.target_type);
    issue<Operation::sum>(call);
    MPI_Type_free(&call.target_type);
  });
  memory.check(Operation::sum, timing.iterations);
  return timing.seconds_each;
}

double time_idle_flushes(const Options& options) {
  const Shape shape = contiguous(sizeof(double));
  const CheckedMemory memory(options.window, shape);
  const Call call = call_per_block(memory, shape, Operation::put).front();
  Timing timing{};
  {
    const LockAllEpoch epoch(call.win);
    // One put first, so that implementations that lock or connect lazily have a peer to flush.
    if (is_origin()) issue<Operation::put>(call);
    timing = time_steps(options.seconds_per_row, [win = call.win] {
      MPI_Win_flush_local_all(win);
      MPI_Win_flush_all(win);
    });
  }
  memory.check(Operation::put, 1);
  return timing.seconds_each;
}

}  // namespace bench
