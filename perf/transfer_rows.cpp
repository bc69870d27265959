#include "transfer_rows.hpp"

#include <list>
#include <type_traits>

#include "flush_check.hpp"

namespace bench {

namespace {

template <Operation kOperation>
void issue(const Call& call) {
  using enum Operation;
  const auto& [source, result, count, type, target, displacement, target_count, target_type, win] = call;
  if constexpr (kOperation == put) {
    MPI_Put(source, count, type, target, displacement, target_count, target_type, win);
  } else if constexpr (kOperation == get) {
    MPI_Get(result, count, type, target, displacement, target_count, target_type, win);
  } else if constexpr (kOperation == fetch) {
    MPI_Get_accumulate(nullptr, 0, type, result, count, type, target, displacement, target_count, target_type,
                       MPI_NO_OP, win);
  } else if constexpr (kOperation == get_sum) {
    MPI_Get_accumulate(source, count, type, result, count, type, target, displacement, target_count, target_type,
                       MPI_SUM, win);
  } else if constexpr (kOperation == rget || kOperation == rput) {
    MPI_Request request = MPI_REQUEST_NULL;
    if constexpr (kOperation == rget) {
      MPI_Rget(result, count, type, target, displacement, target_count, target_type, win, &request);
    } else {
      MPI_Rput(source, count, type, target, displacement, target_count, target_type, win, &request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Op reduction = MPI_REPLACE;
    if constexpr (kOperation == sum) reduction = MPI_SUM;
    if constexpr (kOperation == max) reduction = MPI_MAX;
    MPI_Accumulate(source, count, type, target, displacement, target_count, target_type, reduction, win);
  }
}

template <Operation kOperation>
using Constant = std::integral_constant<Operation, kOperation>;

// Passes the operation on as a constant, which keeps the choice out of the timed loops.
template <class Visitor>
auto visit_operation(Operation operation, Visitor visit) {
  using enum Operation;
  if (operation == put) return visit(Constant<put>());
  if (operation == get) return visit(Constant<get>());
  if (operation == sum) return visit(Constant<sum>());
  if (operation == replace) return visit(Constant<replace>());
  if (operation == fetch) return visit(Constant<fetch>());
  if (operation == rget) return visit(Constant<rget>());
  if (operation == rput) return visit(Constant<rput>());
  if (operation == max) return visit(Constant<max>());
  return visit(Constant<get_sum>());
}

using IssueCalls = void (*)(const Call* first, std::size_t count);

IssueCalls issuer_of(Operation operation) {
  return visit_operation(operation, [](auto constant) -> IssueCalls {
    return [](const Call* call, std::size_t count) {
      for (; count > 0; --count) issue<decltype(constant)::value>(*call++);
    };
  });
}

Call call_for_block(const CheckedMemory& memory, const Transfer& transfer, std::size_t block) {
  const int element_bytes = bytes_of(transfer.element);
  const int length = transfer.target.block_length;
  const bool as_bytes = transfer.operation == Operation::replace || transfer.operation == Operation::fetch;
  MPI_Datatype type = as_bytes ? MPI_BYTE : type_of(transfer.element);
  const int count = as_bytes ? length * element_bytes : length;
  const int target = memory.traffic().targets.front();
  const MPI_Aint start = memory.window().start(target) + transfer.target_shift;
  const MPI_Aint at_target = transfer.target.make_type ? 0 : transfer.target.block_starts[block];
  const std::size_t at_origin = block * length * element_bytes;
  return {memory.source() + at_origin,
          memory.result() + at_origin,
          count,
          type,
          target,
          start + at_target * element_bytes,
          count,
          type,
          memory.window().handle()};
}

}  // namespace

void touch_target_pages(const Window& window, std::size_t bytes) {
  constexpr int kPage = 4096;
  if (!ranks_share_a_host() || !is_origin()) return;
  std::vector<char> firsts((bytes + kPage - 1) / kPage);
  const auto pages = static_cast<int>(firsts.size());
  const CommittedType first_of_each_page(column(pages, kPage).make_type(MPI_CHAR));
  const LockAllEpoch epoch(window.handle());
  MPI_Get(firsts.data(), pages, MPI_CHAR, kTarget, window.start(), 1, first_of_each_page.handle(), window.handle());
}

PreparedTransfer::PreparedTransfer(WindowKind kind, const Transfer& transfer)
    : transfer_(transfer), memory_(kind, transfer) {
  if (!memory_.traffic().sends()) return;
  const Shape& shape = transfer.target;
  calls_.resize(shape.make_type ? 1 : shape.block_starts.size());
  for (std::size_t block = 0; block < calls_.size(); ++block) calls_[block] = call_for_block(memory_, transfer, block);
  if (!shape.make_type) return;

  Call& call = calls_.front();
  MPI_Datatype element = call.origin_type;
  call.target_count = 1;
  call.target_type = target_type_.emplace(shape.make_type(element)).handle();
  call.origin_count = transfer.origin ? 1 : static_cast<int>(shape.elements());
  if (transfer.origin) call.origin_type = origin_type_.emplace(transfer.origin->make_type(element)).handle();
}

double PreparedTransfer::time(double seconds) const {
  const Timing timing = run(seconds);
  memory_.check(timing.iterations);
  return timing.seconds_each;
}

Timing PreparedTransfer::run(double seconds) const {
  MPI_Win win = memory_.window().handle();
  const IssueCalls issue_calls = issuer_of(transfer_.operation);
  const auto time_each = [&](auto step) { return time_epochs(win, transfer_.sync, seconds, step, memory_.traffic()); };

  if (transfer_.schedule == Schedule::block_per_thread) {
    const LockAllEpoch epoch(win);
    return time_two_threads(seconds, [&](int thread) {
      issue_calls(&calls_[thread], 1);
      MPI_Win_flush(kTarget, win);
    });
  }
  if (transfer_.schedule == Schedule::next_block) {
    touch_target_pages(memory_.window(), transfer_.target.extent() * bytes_of(transfer_.element));
    std::size_t next = 0;
    return time_each([&] {
      issue_calls(&calls_[next], 1);
      if (++next == calls_.size()) next = 0;
    });
  }
  if (transfer_.schedule == Schedule::new_type) {
    return time_each([&, element = type_of(transfer_.element)] {
      const CommittedType type(transfer_.target.make_type(element));
      Call call = calls_.front();
      call.target_type = type.handle();
      issue_calls(&call, 1);
    });
  }
  if (calls_.size() != 1) return time_each([&] { issue_calls(calls_.data(), calls_.size()); });
  return visit_operation(transfer_.operation, [&](auto constant) {
    return time_each([call = calls_.front()] { issue<decltype(constant)::value>(call); });
  });
}

double time_transfer(const Options& options, const Transfer& transfer) {
  constexpr std::size_t kLongestChecked = 1'000'000;
  const std::size_t bytes = transfer.target.elements() * bytes_of(transfer.element);
  const bool is_one_run = transfer.target.block_starts.size() == 1 && bytes <= kLongestChecked;
  if (transfer.operation == Operation::put && transfer.sync == Sync::flush && is_one_run && rank_count() == 2 &&
      !ranks_share_a_host()) {
    require_flush_to_reach_target(options.window, bytes);
  }
  return PreparedTransfer(options.window, transfer).time(options.seconds_per_row);
}

double time_among_forty_windows(const Options& options, const Transfer& transfer, int busy_windows) {
  constexpr int kWindows = 40;
  const IssueCalls issue_calls = issuer_of(transfer.operation);
  const auto issue_and_flush = [issue_calls](const PreparedTransfer& prepared) {
    issue_calls(prepared.calls().data(), prepared.calls().size());
    MPI_Win_flush(kTarget, prepared.memory().window().handle());
  };
  std::list<PreparedTransfer> busy;
  std::list<PreparedTransfer> idle;
  for (int i = 0; i < kWindows; ++i) (i < busy_windows ? busy : idle).emplace_back(options.window, transfer);

  Timing timing{};
  {
    std::list<LockAllEpoch> epochs;
    for (const PreparedTransfer& each : busy) epochs.emplace_back(each.memory().window().handle());
    for (const PreparedTransfer& each : idle) {
      epochs.emplace_back(each.memory().window().handle());
      // Once, so that whatever an implementation sets up lazily exists.
      if (is_origin()) issue_and_flush(each);
    }
    timing = time_steps(options.seconds_per_row, [&] {
      for (const PreparedTransfer& each : busy) issue_and_flush(each);
    });
  }
  for (const PreparedTransfer& each : busy) each.memory().check(timing.iterations);
  for (const PreparedTransfer& each : idle) each.memory().check(1);
  return timing.seconds_each;
}

double time_idle_flushes(const Options& options) {
  const Transfer put{.target = adjacent_blocks(1)};
  const PreparedTransfer prepared(options.window, put);
  MPI_Win win = prepared.memory().window().handle();
  Timing timing{};
  {
    const LockAllEpoch epoch(win);
    // One put first, so that implementations that lock or connect lazily have a peer to flush.
    if (is_origin()) issue<Operation::put>(prepared.calls().front());
    timing = time_steps(options.seconds_per_row, [win] {
      MPI_Win_flush_local_all(win);
      MPI_Win_flush_all(win);
    });
  }
  prepared.memory().check(1);
  return timing.seconds_each;
}

}  // namespace bench
