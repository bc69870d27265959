#include "osc/tools/origins.hpp"

#include "osc/tools/packing.hpp"

namespace farside {

Standing Phase::standing_of(const Deed& deed) const {
  const bool has_heard =
      hears_unseen || deed.began.heard > start.heard || (has_exclusive_locks && deed.began.locks > start.locks);
  return {deed.completed.has_value(), has_heard && !deed.outlasts_barrier,
          deed.completed && tells_after(*deed.completed)};
}

void Statement::add(uint64_t window, Range range, Manner manner, Standing standing, const Caller& caller) {
  const auto [known, is_new] = callers_.emplace(&caller, callers_.size());
  pack(message_, known->second);
  if (is_new) pack(message_, caller);
  pack(message_, window);
  pack(message_, range);
  pack(message_, manner);
  pack(message_, standing);
  ++entries_;
}

void Comparison::add(int origin, std::string_view message) {
  const size_t first_caller = callers_.size();
  while (!message.empty()) {
    const size_t caller = first_caller + unpack<uint32_t>(message);
    if (caller == callers_.size()) callers_.push_back(unpack<Caller>(message));
    std::vector<Entry>& entries = by_window_[unpack<uint64_t>(message)];
    entries.push_back(
        {unpack<Range>(message), unpack<Manner>(message), unpack<Standing>(message), origin, &callers_.at(caller)});
  }
}

// A write tells of itself: to whoever polls it atomically, and to its target, which may pass that on.
bool Comparison::may_precede(const Entry& a, const Entry& b) const {
  const bool is_seen = a.manner.writes() && (a.manner.is_atomic() || has_told_ || b.origin == target_);
  return b.standing.follows_hearing && (a.standing.precedes_telling || (a.standing.is_complete && is_seen));
}

void Comparison::report(uint64_t window, Finding::Kind kind, Reporter& reporter) {
  std::vector<Entry>& entries = by_window_[window];
  std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return entry.range.lower; });
  // Those that may reach the next entry. By manner, so that any number of readers of one place cost little.
  std::map<Manner, std::vector<const Entry*>> open;
  for (const Entry& entry : entries) {
    for (auto& [manner, others] : open) {
      if (!are_in_conflict(manner, entry.manner)) continue;
      std::erase_if(others, [&](const Entry* other) { return other->range.upper <= entry.range.lower; });
      for (const Entry* other : others) {
        if (other->origin == entry.origin || may_precede(*other, entry) || may_precede(entry, *other)) continue;
        reporter.report({kind,
                         {other->caller, other->origin, manner.touch},
                         {entry.caller, entry.origin, entry.manner.touch},
                         common_part(other->range, entry.range),
                         target_});
      }
    }
    open[entry.manner].push_back(&entry);
  }
}

}  // namespace farside
