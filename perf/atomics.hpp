#pragma once

#include <cstdint>

#include "options.hpp"
#include "window.hpp"

namespace bench {

// A 64-bit counter at the target that starts at zero. Each increment must be completed before the next.
class RemoteCounter {
 public:
  explicit RemoteCounter(WindowKind kind);

  MPI_Win win() const { return window_.handle(); }

  void fetch_and_add() { MPI_Fetch_and_op(&kOne, &fetched_, MPI_INT64_T, kTarget, start_, MPI_SUM, win()); }

  void compare_and_swap() {
    expected_ = next_++;
    MPI_Compare_and_swap(&next_, &expected_, &fetched_, MPI_INT64_T, kTarget, start_, win());
  }

  // Collective. Throws NoResult unless the counter and the last value fetched agree with the origin's count.
  void check(std::int64_t increments) const;

 private:
  static constexpr std::int64_t kOne = 1;

  Window window_;
  MPI_Aint start_ = window_.start();
  std::int64_t fetched_ = -1;
  std::int64_t expected_ = 0;
  std::int64_t next_ = 0;
};

// Seconds per operation and flush.
double time_fetch_and_add(const Options& options);
double time_compare_and_swap(const Options& options);

}  // namespace bench
