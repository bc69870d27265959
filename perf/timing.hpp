#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <vector>

#include "ranks.hpp"

namespace bench {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Timing {
  double seconds_each;      // meaningful on the origin only
  std::int64_t iterations;  // all that ran, warm-up included
};

double median(std::vector<double> samples);

// Collective. Runs batches of iterations for about `seconds` and takes the median of the origin's times.
Timing time_batches(double seconds, const std::function<void(std::int64_t iterations)>& run_batch);

// Collective. An iteration is one step in each of two threads of the origin, which `step` tells apart by 0 and 1.
Timing time_two_threads(double seconds, const std::function<void(int thread)>& step);

// Collective. An iteration is one step on every rank, and a batch lasts until the slowest rank has finished.
Timing time_all_ranks(double seconds, const std::function<void()>& step);

// The step of a rank with nothing to do, which therefore waits inside MPI for the batch to end.
struct Idle {
  void operator()() const {}
};

// Collective. An iteration is one step on each rank, inlined into the timed loop.
template <class OriginStep, class TargetStep = Idle>
Timing time_steps(double seconds, OriginStep origin_step, TargetStep target_step = {}) {
  const auto batch_of = [](auto step) {
    return [step](std::int64_t iterations) {
      for (; iterations > 0; --iterations) step();
    };
  };
  return is_origin() ? time_batches(seconds, batch_of(origin_step)) : time_batches(seconds, batch_of(target_step));
}

}  // namespace bench
