#include "osc/setup/record_table.hpp"

#include <algorithm>

namespace farside {

RecordTable::RecordTable(size_t ranks, std::span<const int> neighbours) : neighbours_(neighbours) {
  all_.reserve(ranks);
  if (ranks > kMostRanksAlwaysKept) of_neighbours_.reserve(neighbours.size());
}

void RecordTable::keep(std::span<const Record> all) noexcept {
  const auto is_like_first = [&](const Record& record) {
    return record.memory.size == all[0].memory.size && record.unit == all[0].unit && record.state_key_length == 0;
  };
  if (all.size() <= kMostRanksAlwaysKept || !std::all_of(all.begin(), all.end(), is_like_first)) {
    all_.assign(all.begin(), all.end());
    of_neighbours_ = std::vector<Record>();
    return;
  }
  for (const int rank : neighbours_) of_neighbours_.push_back(all[static_cast<size_t>(rank)]);
  stand_in_ = all[0];
  all_ = std::vector<Record>();
}

const Record* RecordTable::stand_in_for(int rank) const {
  return stand_in_ && !std::binary_search(neighbours_.begin(), neighbours_.end(), rank) ? &*stand_in_ : nullptr;
}

const Record& RecordTable::operator[](int rank) const {
  if (!stand_in_) return all_[static_cast<size_t>(rank)];
  if (stand_in_for(rank)) return *stand_in_;
  const auto place = std::lower_bound(neighbours_.begin(), neighbours_.end(), rank) - neighbours_.begin();
  return of_neighbours_[static_cast<size_t>(place)];
}

}  // namespace farside
