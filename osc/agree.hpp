// Every step of set-up that can fail ends here, so that it fails on all ranks or on none.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <type_traits>
#include <vector>

#include "common/error.hpp"
#include "osc/host.hpp"

namespace farside {

// Thrown on every rank, with the reason of the first that failed.
[[noreturn]] inline void share_failure(const host::Communicator& comm, int culprit, const std::optional<Error>& own) {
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

// Runs the step, and returns what it gave on each rank.
template <class Step>
auto agree(const host::Communicator& comm, Step step) {
  using Value = std::invoke_result_t<Step>;
  using Raw = std::array<std::byte, sizeof(Value)>;
  struct Entry {
    Raw value;
    bool failed;
  };

  std::vector<Entry> entries(static_cast<size_t>(comm.size()));
  std::vector<Value> values;
  Entry own{};
  std::optional<Error> error;
  try {
    values.reserve(entries.size());
    own.value = std::bit_cast<Raw>(step());
  } catch (...) {
    error = current_error();
    own.failed = true;
  }
  comm.allgather(&own, entries.data(), sizeof own);
  for (const Entry& entry : entries) {
    if (entry.failed) share_failure(comm, static_cast<int>(values.size()), error);
    values.push_back(std::bit_cast<Value>(entry.value));
  }
  return values;
}

// A string of bytes from each rank.
class Gathered {
 public:
  Gathered() = default;
  // Collective. `longest` is the same on all ranks.
  Gathered(const host::Communicator& comm, std::vector<std::byte> own, size_t longest)
      : all_(longest * static_cast<size_t>(comm.size())), each_(longest) {
    own.resize(longest);
    if (longest > 0) comm.allgather(own.data(), all_.data(), longest);
  }

  // With zeroes after its end.
  Bytes of(int rank) const { return Bytes(all_).subspan(static_cast<size_t>(rank) * each_, each_); }

 private:
  std::vector<std::byte> all_;
  size_t each_ = 0;
};

}  // namespace farside
