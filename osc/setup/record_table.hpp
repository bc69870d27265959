// The records that a window keeps.
//
// A large window whose ranks all have the same size and unit, and no keys, keeps only those of its own host. Ranks on
// different hosts then address each other by rank 0's record, and the target's executor translates.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "osc/setup/route.hpp"

namespace farside {

class RecordTable {
 public:
  static constexpr size_t kMostRanksAlwaysKept = 16;

  // Takes all the memory that keep() may need. `neighbours` are the ranks that may map this one's memory, itself
  // included, in order. They outlive the table.
  RecordTable(size_t ranks, std::span<const int> neighbours);
  void keep(std::span<const Record> all) noexcept;

  bool empty() const { return all_.empty() && !stand_in_; }
  const Record& operator[](int rank) const;
  // The record by which this rank and that one address each other, if not by their own.
  const Record* stand_in_for(int rank) const;

 private:
  std::span<const int> neighbours_;
  std::vector<Record> all_;
  std::vector<Record> of_neighbours_;
  std::optional<Record> stand_in_;
};

}  // namespace farside
