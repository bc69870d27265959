#include "timing.hpp"

#include <algorithm>

namespace bench {

namespace {

constexpr std::size_t kBatches = 9;
constexpr std::size_t kBatchesWhenSlow = 3;
constexpr double kLargestGrowth = 10;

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
    run_batch(iterations);
    const double elapsed = batch.seconds();
    total += iterations;

    const auto count = static_cast<double>(iterations);
    if (elapsed >= batch_seconds / 2) samples.push_back(elapsed / count);
    const bool done = samples.size() >= (row.seconds() > 2 * seconds ? kBatchesWhenSlow : kBatches);
    iterations = done ? 0 : 1 + static_cast<std::int64_t>(count * std::min(batch_seconds / elapsed, kLargestGrowth));
  }
  return {median(samples), total};
}

}  // namespace bench
