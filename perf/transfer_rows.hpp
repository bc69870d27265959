// Times transfers. Everything here is collective, checks all ranks' memory and returns seconds per iteration.
#pragma once

#include <optional>
#include <vector>

#include "checked_memory.hpp"

namespace bench {

// The arguments that all operations share.
struct Call {
  std::byte* source;
  std::byte* result;
  int origin_count;
  MPI_Datatype origin_type;
  int target;
  MPI_Aint displacement;
  int target_count;
  MPI_Datatype target_type;
  MPI_Win win;
};

// A transfer with its memory, types and calls made, ready to be timed once.
class PreparedTransfer {
 public:
  PreparedTransfer(WindowKind kind, const Transfer& transfer);

  const CheckedMemory& memory() const { return memory_; }
  // Empty on a rank that only receives.
  const std::vector<Call>& calls() const { return calls_; }

  double time(double seconds) const;

 private:
  Timing run(double seconds) const;

  const Transfer& transfer_;
  CheckedMemory memory_;
  std::optional<CommittedType> origin_type_;
  std::optional<CommittedType> target_type_;
  std::vector<Call> calls_;
};

double time_transfer(const Options& options, const Transfer& transfer);

// With forty windows open and locked, the transfer and a flush on each of the first `busy_windows`.
double time_among_forty_windows(const Options& options, const Transfer& transfer, int busy_windows);

// flush_local_all and flush_all with nothing outstanding.
double time_idle_flushes(const Options& options);

// Collective. A neighbour's memory may be mapped here, and then each page faults when it is first touched.
void touch_target_pages(const Window& window, std::size_t bytes);

}  // namespace bench
