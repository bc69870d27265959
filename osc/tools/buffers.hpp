// The program's buffers, from an operation until its local completion. An origin buffer must stay as it is. A result
// buffer holds a pattern, while the data arrives in a copy.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "osc/message/operation.hpp"
#include "osc/tools/finding.hpp"

namespace farside {

// Operations of one window, by their serial numbers.
struct Selection {
  std::optional<int> target;  // Empty for all.
  Range serials;
};

// Calls visit(target, value) for the selected entries of a map from target and serial, and removes them.
template <class Value, class Visit>
void take(std::map<std::pair<int, uint64_t>, Value>& entries, const Selection& selection, Visit visit) {
  auto entry = entries.lower_bound({selection.target.value_or(0), selection.serials.lower});
  while (entry != entries.end() && entry->first.first == selection.target.value_or(entry->first.first)) {
    if (entry->first.second < selection.serials.upper) {
      visit(entry->first.first, entry->second);
      entry = entries.erase(entry);
    } else {
      entry = entries.lower_bound({entry->first.first + 1, selection.serials.lower});
    }
  }
}

// One for each process, since windows may share buffers.
class Buffers {
 public:
  // A NaN as float and as double.
  static constexpr uint16_t kPattern = 0xfffa;

  struct Watched {
    std::vector<Range> ranges;
    std::vector<std::byte> copy;  // Packed. Of an origin its contents, and of a result what will be delivered.
    Party party;
    uint64_t call = 0;       // The serial of its call's first operation.
    bool is_shared = false;  // With another operation, whose stores are not the program's.

    bool is_result() const { return party.touch == Touch::writes; }
    uint64_t cost() const { return copy.size() + ranges.size() * kCostOfRange; }
  };
  // The buffers of one operation.
  using Loan = std::list<Watched>;

  Buffers() = default;
  explicit Buffers(int64_t most_bytes) : room_(most_bytes) {}

  // Before the operation is issued. Points its result to a copy. The loan is empty if nothing can be watched.
  Loan borrow(Reporter& window, Operation& operation, const Caller& caller, int rank);
  // After it is issued.
  void watch(Reporter& window, int target, uint64_t serial, uint64_t call, Loan& loan);
  // For an operation that has failed halfway, and may still write to its copy.
  void keep(Loan& loan) noexcept { kept_.splice(kept_.end(), loan); }
  // Checks the buffers and delivers the results. `call` names the MPI call that is running.
  void complete(Reporter& window, const Selection& selection, const char* call);

 private:
  static constexpr uint64_t kCostOfRange = 256;

  void check_overlaps(Reporter& window, Watched& buffer);
  void give_back(Reporter& window, Watched& buffer, const char* call);
  RangeMap<Watched*>& map_for(const Watched& buffer) { return buffer.is_result() ? results_ : origins_; }

  int64_t room_ = 256 * kMiB;
  std::map<Reporter*, std::map<std::pair<int, uint64_t>, Loan>> loans_;
  Loan kept_;
  RangeMap<Watched*> origins_;
  RangeMap<Watched*> results_;
};

}  // namespace farside
