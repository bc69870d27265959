#include "rows.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include "atomics.hpp"
#include "floors.hpp"
#include "progress.hpp"
#include "transfer.hpp"
#include "window.hpp"

namespace bench {

namespace {

using Measure = decltype(Row::measure);

constexpr std::size_t kKB = 1024;
constexpr std::size_t kMB = 1024 * kKB;

Measure transfer(Operation operation, const Shape& shape, Sync sync = Sync::flush) {
  return [=](const Options& options) { return time_transfer(options, operation, shape, sync); };
}

template <class Argument>
Measure with(double (*measure)(const Options&, Argument), Argument argument) {
  return [=](const Options& options) { return measure(options, argument); };
}

void add_group(std::vector<Row>& rows, const char* group,
               std::initializer_list<std::pair<const char*, Measure>> members) {
  for (const auto& [name, measure] : members) rows.push_back({group, name, measure});
}

void add_baseline(std::vector<Row>& rows) {
  const Shape word = contiguous(8);
  const Shape scattered = scattered_doubles(100);
  const Shape patch = subarray({.matrix_columns = 200, .rows = 40, .columns = 48});
  const Patch small_patch{.matrix_columns = 200, .rows = 4, .columns = 8};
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
                {"sum-indexed", transfer(Operation::sum, indexed_doubles(700))},
                {"lock-put-unlock", transfer(Operation::put, word, Sync::lock)},
                {"put-fence", transfer(Operation::put, word, Sync::fence)},
                {"put-pscw", transfer(Operation::put, word, Sync::pscw)},
                {"fetch-200B", transfer(Operation::fetch, contiguous(200))},
                {"replace-200B", transfer(Operation::replace, contiguous(200))},
                {"idle-flushes", time_idle_flushes},
                {"sum-new-type", with(time_sum_through_new_type, small_patch)},
                {"make-window", with(time_window_creation, 64 * kKB)},
            });
}

void add_floors(std::vector<Row>& rows) {
  add_group(rows, "floors",
            {
                {"memcpy-6KB", with(time_memcpy, 6 * kKB)},
                {"memcpy-800KB", with(time_memcpy, 800 * kKB)},
                {"memcpy-32MB", with(time_memcpy, 32 * kMB)},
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
            });
}

std::string size_name(std::size_t bytes) {
  if (bytes >= kMB) return std::to_string(bytes / kMB) + "MB";
  if (bytes >= kKB) return std::to_string(bytes / kKB) + "KB";
  return std::to_string(bytes) + "B";
}

// Each epoch holds `depth` operations on adjacent blocks, or as many as fit the largest window.
void add_sweep(std::vector<Row>& rows, const std::string& group, std::size_t largest, std::size_t depth) {
  constexpr std::size_t kLargestWindow = 32 * kMB;
  for (std::size_t bytes = 8; bytes <= largest; bytes *= 2) {
    const auto operations = static_cast<int>(std::min(depth, kLargestWindow / bytes));
    const auto measure = [=](const Options& options) {
      const Shape shape = contiguous(bytes, operations);
      return time_transfer(options, options.sweep_operation, shape, options.sweep_sync) / operations;
    };
    rows.push_back({group, group + "-" + size_name(bytes), measure, bytes});
  }
}

}  // namespace

std::vector<Row> all_rows() {
  std::vector<Row> rows;
  add_baseline(rows);
  add_progress(rows);
  add_floors(rows);
  add_sweep(rows, "latency", 4 * kMB, 1);
  add_sweep(rows, "bandwidth", 4 * kMB, 64);
  add_sweep(rows, "rate", 4 * kKB, 1000);
  return rows;
}

std::vector<Row> select_rows(const std::vector<std::string>& selection) {
  const std::vector<Row> rows = all_rows();
  std::vector<Row> selected;
  for (const std::string& wanted : selection) {
    const std::size_t before = selected.size();
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(selected),
                 [&](const Row& row) { return row.name == wanted || row.group == wanted; });
    if (selected.size() == before) throw std::invalid_argument("no row or group '" + wanted + "'; see --list");
  }
  return selected;
}

}  // namespace bench
