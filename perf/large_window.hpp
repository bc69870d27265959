#pragma once

#include <cstddef>

#include "large_array.hpp"
#include "window.hpp"

namespace bench {

// The large array at the target, every page of it touched. Each row is collective, checks its data, leaves the array
// as it was, and returns the seconds of an iteration.
class LargeWindow {
 public:
  explicit LargeWindow(WindowKind kind);

  // kOperationsPerFlush words at random places, and a flush.
  double time_puts(double seconds) const;
  double time_gets(double seconds) const;
  double time_sums(double seconds) const;

  // One word whose place depends on the last, and a flush_local.
  double time_dependent_gets(double seconds) const;

  // Eight Rgets of so many bytes each at random places, and a Waitall.
  double time_rgets(double seconds, std::size_t bytes) const;

 private:
  template <class Issue>
  double time_writes(double seconds, Walk start, Issue issue, bool (*take_back)(Word*, Walk, std::int64_t)) const;

  MPI_Aint place(std::size_t index) const { return start_ + static_cast<MPI_Aint>(index * sizeof(Word)); }

  Window window_;
  MPI_Win win_ = window_.handle();
  MPI_Aint start_ = window_.start();
};

}  // namespace bench
