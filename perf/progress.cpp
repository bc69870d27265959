#include "progress.hpp"

#include <vector>

#include "atomics.hpp"
#include "epochs.hpp"

namespace bench {

namespace {

// One chain of dependent multiplications, so its speed does not depend on caches.
void compute() {
  constexpr int kSteps = 10'000;
  static volatile double kept = 1;
  double value = kept;
  for (int i = 0; i < kSteps; ++i) value = value * 0.999 + 0.5;
  kept = value;
}

void compute_for(double seconds) {
  for (const Stopwatch watch; watch.seconds() < seconds;) compute();
}

double time_one_fetch_and_add(RemoteCounter& counter) {
  const Stopwatch watch;
  counter.fetch_and_add();
  MPI_Win_flush(kTarget, counter.win());
  return watch.seconds();
}

}  // namespace

double time_single_fetch_and_adds(const Options& options, Target target) {
  constexpr std::size_t kMostSamples = 1'000'000;
  // The origin starts late and stops early, so that every sample begins while the target computes.
  const double margin = options.seconds_per_row / 10;

  RemoteCounter counter(options.window);
  std::vector<double> samples;
  {
    const LockAllEpoch epoch(counter.win());
    if (is_origin()) time_one_fetch_and_add(counter);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_origin()) {
      const Stopwatch row;
      compute_for(margin);
      do {
        samples.push_back(time_one_fetch_and_add(counter));
      } while (samples.size() < kMostSamples && row.seconds() < options.seconds_per_row - margin);
    } else if (target == Target::computes) {
      compute_for(options.seconds_per_row);
    }
  }
  counter.check(1 + std::ssize(samples));
  return median(samples);
}

double time_compute(const Options& options) {
  return time_steps(options.seconds_per_row, compute, compute).seconds_each;
}

double time_compute_with_idle_window(const Options& options) {
  RemoteCounter counter(options.window);
  double seconds = 0;
  {
    const LockAllEpoch epoch(counter.win());
    // One operation first, so that connections and threads that start lazily exist.
    if (is_origin()) time_one_fetch_and_add(counter);
    seconds = time_compute(options);
  }
  counter.check(1);
  return seconds;
}

}  // namespace bench
