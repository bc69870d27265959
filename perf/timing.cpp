#include "timing.hpp"

#include <algorithm>
#include <thread>

namespace bench {

namespace {

constexpr std::size_t kBatches = 9;
constexpr double kLargestGrowth = 10;

// Slow rows settle for fewer samples. `overrun` is the time spent over the time allowed.
std::size_t samples_wanted(double overrun) {
  if (overrun > 10) return 1;
  return overrun > 2 ? 3 : kBatches;
}

}  // namespace

double median(std::vector<double> samples) {
  if (samples.empty()) return 0;
  const auto middle = samples.begin() + std::ssize(samples) / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

Timing time_batches(double seconds, const std::function<void(std::int64_t)>& run_batch) {
  // Connections and page faults stay out of the calibration.
  run_batch(1);
  std::int64_t total = 1;

  const double batch_seconds = seconds / (kBatches + 1);
  std::vector<double> samples;
  const Stopwatch row;
  for (std::int64_t iterations = 1; (iterations = value_from(kOrigin, iterations)) != 0;) {
    MPI_Barrier(MPI_COMM_WORLD);
    const Stopwatch batch;
    // Ranks that share a core with the origin could else finish before its watch has started.
    if (rank_count() > 2) MPI_Barrier(MPI_COMM_WORLD);
    run_batch(iterations);
    const double elapsed = batch.seconds();
    total += iterations;

    const auto count = static_cast<double>(iterations);
    if (elapsed >= batch_seconds / 2) samples.push_back(elapsed / count);
    const bool done = samples.size() >= samples_wanted(row.seconds() / seconds);
    iterations = done ? 0 : 1 + static_cast<std::int64_t>(count * std::min(batch_seconds / elapsed, kLargestGrowth));
  }
  return {median(samples), total};
}

Timing time_two_threads(double seconds, const std::function<void(int)>& step) {
  return time_batches(seconds, [&step](std::int64_t iterations) {
    if (!is_origin()) return;
    const auto repeat = [&](int thread) {
      for (std::int64_t i = 0; i < iterations; ++i) step(thread);
    };
    std::thread second(repeat, 1);
    repeat(0);
    second.join();
  });
}

Timing time_all_ranks(double seconds, const std::function<void()>& step) {
  return time_batches(seconds, [&step](std::int64_t iterations) {
    for (; iterations > 0; --iterations) step();
    MPI_Barrier(MPI_COMM_WORLD);
  });
}

}  // namespace bench
