// Every step of set-up that can fail ends here, so that it fails on all ranks or on none.
#pragma once

#include <array>
#include <optional>
#include <type_traits>
#include <vector>

#include "common/error.hpp"
#include "osc/engine/ompi.hpp"

namespace farside {

// Thrown on every rank, with the reason of the first that failed.
[[noreturn]] inline void share_failure(const ompi::Communicator& comm, int culprit, const std::optional<Error>& own) {
  struct Report {
    Fault fault;
    std::array<char, 400> reason;
  } report{};
  if (comm.rank() == culprit) {
    report.fault = own->fault();
    std::string_view(own->what()).copy(report.reason.data(), report.reason.size() - 1);
  }
  comm.broadcast(&report, sizeof report, culprit);
  fail(report.fault, "on rank ", culprit, ": ", report.reason.data());
}

// Runs the step on each rank. Agreeing takes no memory, so a lack of it is a failure like any other.
template <class Step>
void agree(const ompi::Communicator& comm, Step step) {
  const std::optional<Error> error = attempt(step);
  const int culprit = comm.least(error ? comm.rank() : comm.size());
  if (culprit < comm.size()) share_failure(comm, culprit, error);
}

// The same, and returns what the step gave on each rank.
template <class Step>
auto gather(const ompi::Communicator& comm, Step step) {
  using Value = std::invoke_result_t<Step>;
  static_assert(std::is_trivially_copyable_v<Value>);
  std::vector<Value> all;
  agree(comm, [&] { all.assign(static_cast<size_t>(comm.size()), step()); });
  const Value own = all.front();
  comm.allgather(&own, all.data(), sizeof own);
  return all;
}

// A string of bytes from each rank.
class Gathered {
 public:
  Gathered() = default;
  // Collective. `longest` is the same on all ranks.
  Gathered(const ompi::Communicator& comm, Bytes own, size_t longest) : each_(longest) {
    if (longest == 0) return;
    std::vector<std::byte> padded;
    agree(comm, [&] {
      padded.assign(own.begin(), own.end());
      padded.resize(longest);
      all_.resize(longest * static_cast<size_t>(comm.size()));
    });
    comm.allgather(padded.data(), all_.data(), longest);
  }

  // With zeroes after its end.
  Bytes of(int rank) const { return Bytes(all_).subspan(static_cast<size_t>(rank) * each_, each_); }

 private:
  std::vector<std::byte> all_;
  size_t each_ = 0;
};

}  // namespace farside
