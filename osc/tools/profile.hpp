// Where a process has waited, and the table of a whole job.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "osc/tools/caller.hpp"

namespace farside {

enum class CallKind : uint8_t { create, operation, flush, lock, unlock, fence, start, complete, wait, free };
inline constexpr std::array<std::string_view, 10> kCallKindNames{"create", "operation", "flush",    "lock", "unlock",
                                                                 "fence",  "start",     "complete", "wait", "free"};

// What windows have done. Times are in nanoseconds.
struct Usage {
  enum Count : uint8_t { operations, bytes, round_trips, lock_waits, private_operations, windows, kCounts };

  void add(const Usage& more);
  uint64_t waited() const;

  std::array<uint64_t, kCounts> counts{};
  std::array<uint64_t, kCallKindNames.size()> in_call{};
  uint64_t for_locks = 0;
  std::map<int, uint64_t> for_rank;  // In the job.
};

// Windows with one title that were made in one place share a row, since some programs make thousands.
class Profile {
 public:
  void add(const std::string& title, const Caller& maker, const Usage& usage) { rows_[{title, maker}].add(usage); }
  bool is_empty() const { return rows_.empty(); }
  std::string message() const;
  void add(std::string_view message);
  std::vector<std::string> table(int ranks, std::chrono::duration<double> elapsed) const;

 private:
  std::map<std::pair<std::string, Caller>, Usage> rows_;
};

}  // namespace farside
