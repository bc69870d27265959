#include "application.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include "epochs.hpp"
#include "large_window.hpp"
#include "transfer_rows.hpp"

namespace bench {

namespace {

// The large window takes far longer to make than a row to run, so its rows share one.
class SharedLargeWindow {
 public:
  template <class... Arguments>
  Measure row(double (LargeWindow::*time)(double, Arguments...) const, Arguments... arguments) const {
    return [=, window = window_](const Options& options) {
      if (!*window) window->emplace(options.window);
      try {
        return (**window.*time)(options.seconds_per_row, arguments...);
      } catch (const NoResult&) {
        // Its wrong data must not count against the next row.
        window->reset();
        throw;
      }
    };
  }

 private:
  std::shared_ptr<std::optional<LargeWindow>> window_ = std::make_shared<std::optional<LargeWindow>>();
};

// Both ranks add ones to a part of their own at the target, with `add` and a flush.
template <class Value, class Add>
double time_separate_parts(const Options& options, std::size_t count, Add add) {
  // Keeps the parts on cache lines of their own.
  constexpr std::size_t kGap = 256 / sizeof(Value);
  const std::size_t stride = (count / kGap + 1) * kGap;
  const Window window(options.window, 2 * stride * sizeof(Value));
  window.visit_at_target<Value>([&](Value* values) { std::fill_n(values, 2 * stride, 0); });
  const MPI_Aint own_part = window.start() + static_cast<MPI_Aint>(own_rank() * stride * sizeof(Value));
  MPI_Win win = window.handle();
  const Timing timing = time_epochs(
      win, Sync::flush, options.seconds_per_row, [&] { add(own_part, win); }, Traffic{{kTarget}, {kOrigin, kTarget}});
  bool right = true;
  window.visit_at_target<Value>([&](const Value* values) {
    for (std::size_t i = 0; i < 2 * stride; ++i) {
      right &= values[i] == static_cast<Value>(i % stride < count ? timing.iterations : 0);
    }
  });
  require_right_data(right);
  return timing.seconds_each;
}

double time_separate_sums(const Options& options) {
  constexpr int kCount = 40 * kKB / sizeof(double);
  const Buffer<double> ones = heap_buffer<double>(kCount);
  std::fill_n(ones.get(), kCount, 1);
  return time_separate_parts<double>(options, kCount, [&](MPI_Aint at, MPI_Win win) {
    MPI_Accumulate(ones.get(), kCount, MPI_DOUBLE, kTarget, at, kCount, MPI_DOUBLE, MPI_SUM, win);
  });
}

double time_separate_fetch_and_adds(const Options& options) {
  const Word one = 1;
  Word fetched = 0;
  Word added = 0;
  const double seconds = time_separate_parts<Word>(options, 1, [&](MPI_Aint at, MPI_Win win) {
    MPI_Fetch_and_op(&one, &fetched, MPI_UINT64_T, kTarget, at, MPI_SUM, win);
    ++added;
  });
  require_right_data(fetched == added - 1);
  return seconds;
}

// Both ranks make a window and fill it, the origin reads the target's, and both free it.
double time_window_life(const Options& options) {
  constexpr int kWords = 64 * kMB / sizeof(Word);
  const Buffer<Word> fetched = heap_buffer<Word>(kWords);
  std::size_t lives = 0;
  const auto live = [&] {
    const Window window(options.window, kWords * sizeof(Word));
    ++lives;
    window.visit_own<Word>([&](Word* words) { fill_words(words, kWords, lives + own_rank()); });
    if (!is_origin()) return;
    MPI_Win_lock(MPI_LOCK_SHARED, kTarget, 0, window.handle());
    MPI_Get(fetched.get(), kWords, MPI_UINT64_T, kTarget, window.start(), kWords, MPI_UINT64_T, window.handle());
    MPI_Win_unlock(kTarget, window.handle());
  };
  const Timing timing = time_steps(options.seconds_per_row, live, live);
  require_right_data(!is_origin() || holds_first_words(fetched.get(), kWords, lives + kTarget));
  return timing.seconds_each;
}

Measure get_under(Sync sync) {
  return with(time_transfer, Transfer{.operation = Operation::get, .target = contiguous(320), .sync = sync});
}

}  // namespace

void add_application(std::vector<Row>& rows) {
  const SharedLargeWindow large;
  add_group(rows, "application",
            {
                {"random-puts", large.row(&LargeWindow::time_puts)},
                {"random-gets", large.row(&LargeWindow::time_gets)},
                {"random-sums", large.row(&LargeWindow::time_sums)},
                {"dependent-get", large.row(&LargeWindow::time_dependent_gets)},
                {"rgets-20KB", large.row(&LargeWindow::time_rgets, 20 * kKB)},
                {"rgets-300KB", large.row(&LargeWindow::time_rgets, 300 * kKB)},
                {"rgets-3MB", large.row(&LargeWindow::time_rgets, 3 * kMB)},
                {"both-sum-40KB", time_separate_sums},
                {"both-fetch-add", time_separate_fetch_and_adds},
                {"lock-get-unlock", get_under(Sync::lock_shared)},
                {"lock-all-get-unlock", get_under(Sync::lock_all)},
                {"window-life-64MB", time_window_life},
            });
}

}  // namespace bench
