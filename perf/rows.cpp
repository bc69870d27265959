#include "rows.hpp"

#include <algorithm>

#include "application.hpp"
#include "atomics.hpp"
#include "floors.hpp"
#include "growth.hpp"
#include "progress.hpp"
#include "sweep.hpp"
#include "transfer_rows.hpp"
#include "window.hpp"

namespace bench {

namespace {

Measure transfer(Operation operation, const Shape& shape, Sync sync = Sync::flush) {
  return with(time_transfer, Transfer{.operation = operation, .target = shape, .sync = sync});
}

void add_baseline(std::vector<Row>& rows) {
  const Shape word = contiguous(8);
  const Shape scattered = scattered_doubles(100);
  const Shape patch = subarray({.matrix_columns = 200, .rows = 40, .columns = 48});
  const Shape small_patch = subarray({.matrix_columns = 200, .rows = 4, .columns = 8});
  add_group(rows, "baseline",
            {
                {"put-8B", transfer(Operation::put, word)},
                {"get-8B", transfer(Operation::get, word)},
                {"sum-8B", transfer(Operation::sum, word)},
                {"fetch-add", time_fetch_and_add},
                {"compare-swap", time_compare_and_swap},
                {"rget-8B", transfer(Operation::rget, word, Sync::none)},
                {"put-scattered", transfer(Operation::put, scattered)},
                {"get-scattered", transfer(Operation::get, scattered)},
                {"sum-scattered", transfer(Operation::sum, scattered)},
                {"put-6KB", transfer(Operation::put, contiguous(6 * kKB))},
                {"put-800KB", transfer(Operation::put, contiguous(800 * kKB))},
                {"get-800KB", transfer(Operation::get, contiguous(800 * kKB))},
                {"put-32MB", transfer(Operation::put, contiguous(32 * kMB))},
                {"sum-6KB", transfer(Operation::sum, contiguous(6 * kKB))},
                {"sum-800KB", transfer(Operation::sum, contiguous(800 * kKB))},
                {"put-column", transfer(Operation::put, column(1000, 50))},
                {"get-patch", transfer(Operation::get, patch)},
                {"sum-patch", transfer(Operation::sum, patch)},
                {"sum-indexed", transfer(Operation::sum, indexed(700))},
                {"lock-put-unlock", transfer(Operation::put, word, Sync::lock)},
                {"put-fence", transfer(Operation::put, word, Sync::fence)},
                {"put-pscw", transfer(Operation::put, word, Sync::pscw)},
                {"fetch-200B", transfer(Operation::fetch, contiguous(200))},
                {"replace-200B", transfer(Operation::replace, contiguous(200))},
                {"idle-flushes", time_idle_flushes},
                {"sum-new-type",
                 with(time_transfer,
                      Transfer{.operation = Operation::sum, .target = small_patch, .schedule = Schedule::new_type})},
                {"make-window", with(time_window_creation, 64 * kKB)},
            });
}

// One thread calls, but MPI must allow for more.
void add_thread_multiple(std::vector<Row>& rows) {
  add_group(rows, "multiple",
            {
                {"multiple-put", transfer(Operation::put, contiguous(8))},
                {"multiple-get", transfer(Operation::get, contiguous(8))},
                {"multiple-sum", transfer(Operation::sum, contiguous(8))},
                {"multiple-fetch-add", time_fetch_and_add},
            });
}

void add_floors(std::vector<Row>& rows) {
  add_group(rows, "floors",
            {
                {"memcpy-6KB", with(time_memcpy, 6 * kKB)},
                {"memcpy-800KB", with(time_memcpy, 800 * kKB)},
                {"memcpy-32MB", with(time_memcpy, 32 * kMB)},
                {"dependent-load", time_dependent_loads},
                {"cache-line", time_cache_line_round_trip},
                {"tcp-8B", with(time_tcp_round_trip, std::size_t{8})},
                {"tcp-6KB", with(time_tcp_round_trip, 6 * kKB)},
                {"tcp-800KB", with(time_tcp_round_trip, 800 * kKB)},
                {"tcp-32MB", with(time_tcp_round_trip, 32 * kMB)},
            });
}

void add_progress(std::vector<Row>& rows) {
  add_group(rows, "progress",
            {
                {"compute-no-window", time_compute},
                {"compute-idle-window", time_compute_with_idle_window},
                {"fetch-add-idle-target", with(time_single_fetch_and_adds, Target::waits_in_mpi)},
                {"fetch-add-busy-target", with(time_single_fetch_and_adds, Target::computes)},
                {"late-put", time_late_put},
            });
}

// Seconds for so many operations on adjacent blocks of so many bytes.
using TimeBlocks = double (*)(const Options&, std::size_t bytes, int operations);

double time_blocks(const Options& options, std::size_t bytes, int operations) {
  return time_transfer(
      options,
      {.operation = options.sweep_operation, .target = contiguous(bytes, operations), .sync = options.sweep_sync});
}

// Nothing moves adjacent blocks faster than one copy of them all.
template <double (*kTimeFloor)(const Options&, std::size_t)>
double time_blocks_as_one(const Options& options, std::size_t bytes, int operations) {
  return kTimeFloor(options, bytes * operations);
}

// Each epoch holds `depth` operations, or as many as fit the largest window.
void add_size_sweep(std::vector<Row>& rows, const std::string& group, std::size_t largest, std::size_t depth,
                    TimeBlocks time = time_blocks) {
  constexpr std::size_t kLargestWindow = 32 * kMB;
  for (std::size_t bytes = 8; bytes <= largest; bytes *= 2) {
    const auto operations = static_cast<int>(std::min(depth, kLargestWindow / bytes));
    const auto measure = [=](const Options& options) { return time(options, bytes, operations) / operations; };
    rows.push_back({group, group + "-" + size_name(bytes), measure, bytes});
  }
}

void add_size_sweep_and_floors(std::vector<Row>& rows, const std::string& group, std::size_t depth) {
  constexpr std::size_t kLargest = 4 * kMB;
  add_size_sweep(rows, group, kLargest, depth);
  add_size_sweep(rows, group + "-memcpy-floor", kLargest, depth, time_blocks_as_one<time_memcpy>);
  add_size_sweep(rows, group + "-tcp-floor", kLargest, depth, time_blocks_as_one<time_tcp_round_trip>);
}

void add_growth(std::vector<Row>& rows) {
  const auto add = [&rows](const std::string& what, Measurement (*measure)(const Options&, int), int count) {
    rows.push_back({"growth", "growth-" + what + "-1x", with(measure, count)});
    rows.push_back({"growth", "growth-" + what + "-10x", with(measure, 10 * count)});
  };
  add("puts", measure_puts_in_an_epoch, 10'000);
  add("get-sums", measure_get_sums_in_an_epoch, 10'000);
  add("blocks", measure_blocks_in_a_type, 50'000);
  add("regions", measure_attached_regions, 1'000);
  add("windows", measure_open_windows, 40);
}

}  // namespace

std::vector<Row> all_rows() {
  std::vector<Row> rows;
  add_baseline(rows);
  add_application(rows);
  add_thread_multiple(rows);
  add_progress(rows);
  add_floors(rows);
  add_size_sweep_and_floors(rows, "latency", 1);
  add_size_sweep_and_floors(rows, "bandwidth", 64);
  add_size_sweep(rows, "rate", 4 * kKB, 1000);
  add_growth(rows);
  for (Row& row : sweep_rows()) {
    row.in_sweep = true;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace bench
