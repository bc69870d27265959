#include "progress.hpp"

#include <array>
#include <fstream>
#include <vector>

#include "atomics.hpp"
#include "epochs.hpp"
#include "result.hpp"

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

// Collective.
bool ranks_share_a_clock() {
  std::array<char, 36> boot{};
  const bool known = std::ifstream("/proc/sys/kernel/random/boot_id").read(boot.data(), boot.size()).good();
  return on_all_ranks(value_from(kOrigin, boot) == boot && known);
}

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Returns the time of the put, which is also its data.
double put_and_compute(const Window& window) {
  // Long enough for the target to start polling.
  compute_for(200e-6);
  const double now = clock_seconds();
  MPI_Put(&now, 1, MPI_DOUBLE, kTarget, window.start(), 1, MPI_DOUBLE, window.handle());
  MPI_Win_flush_local(kTarget, window.handle());
  compute_for(1e-3);
  MPI_Win_flush(kTarget, window.handle());
  return now;
}

// Returns the time at which the window's word changed, or zero if the origin's next message came first.
double await_change(const Window& window, double old_value) {
  for (int message = 0;; MPI_Iprobe(kOrigin, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE)) {
    MPI_Win_sync(window.handle());
    if (*static_cast<const volatile double*>(window.base()) != old_value) return clock_seconds();
    if (message != 0) return 0;
  }
}

}  // namespace

double time_late_put(const Options& options) {
  constexpr int kSamples = 21;
  if (!ranks_share_a_clock()) throw NoResult::not_applicable();
  const Window window(options.window, sizeof(double));
  window.visit_at_target<double>([](double* word) { *word = 0; });
  const LockAllEpoch epoch(window.handle(), true);
  std::vector<double> samples;
  bool right = true;
  for (double sent = 0; samples.size() < kSamples;) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seen = 0;
    if (is_origin()) {
      sent = put_and_compute(window);
      MPI_Send(&sent, 1, MPI_DOUBLE, kTarget, 0, MPI_COMM_WORLD);
    } else {
      seen = await_change(window, sent);
      MPI_Recv(&sent, 1, MPI_DOUBLE, kOrigin, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Win_sync(window.handle());
      right &= seen != 0 && *static_cast<const double*>(window.base()) == sent;
    }
    samples.push_back(seen - sent);
  }
  require_right_data(right);
  return value_from(kTarget, median(samples));
}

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
