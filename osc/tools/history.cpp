#include "osc/tools/history.hpp"

namespace farside {

Manner Manner::of(const Operation& operation) {
  if (!farside::is_atomic(operation.action)) return {operation.action == Action::put ? Touch::writes : Touch::reads};
  // Replacing or reading bytes matches any type. ARMCI-MPI makes its puts and gets that way.
  const bool is_raw =
      operation.op >= Op::replace && operation.action != Action::compare_swap && size_of(operation.element) == 1;
  return {operation.op == Op::no_op ? Touch::reads_atomically : Touch::updates_atomically,
          is_raw ? Element::opaque : operation.element};
}

// Farside's accumulates are atomic against each other whatever their ops, so only the elements must match.
bool are_in_conflict(Manner a, Manner b) {
  if (!a.writes() && !b.writes()) return false;
  if (!a.is_atomic() || !b.is_atomic()) return true;
  return a.element != Element::opaque && b.element != Element::opaque &&
         (a.element != b.element || a.misalignment != b.misalignment);
}

void History::add(int target, uint64_t serial, uint64_t start, const Operation& operation, const Deed& deed) {
  const uint64_t blocks = operation.target.total_blocks();
  if (blocks >= most_entries_) return reporter_.note_dropped();
  if (entries() + blocks >= most_entries_) {
    reporter_.note_dropped();
    targets_.clear();
    reads_.clear();
    writes_.clear();
    ranges_ = 0;
  }

  Target& past = targets_[target];
  const Manner manner = Manner::of(operation);
  // A pair's blocks are not whole elements.
  const uint64_t alignment = manner.element < Element::short_int ? size_of(manner.element) : 1;
  const auto manner_at = [&](Range range) {
    return Manner{manner.touch, manner.element, static_cast<uint8_t>(range.lower % alignment)};
  };
  const std::vector<Range> ranges = ranges_of(start, operation.target, operation.bytes);
  if (past.incomplete_writes > 0 || (manner.writes() && past.incomplete_reads > 0)) {
    for (const Range range : ranges) check(target, past, range, manner_at(range), deed);
  }

  const auto kept = std::make_shared<Deed>(deed);
  (manner.writes() ? writes_ : reads_)[{target, serial}] = kept;
  ++(manner.writes() ? past.incomplete_writes : past.incomplete_reads);
  past.keeps_complete = past.keeps_complete || deed.company == Company::passive_epoch;
  for (const Range range : ranges) {
    auto& map = past.by_manner[manner_at(range)];
    const size_t before = map.size();
    map.assign(range, kept);
    ranges_ += map.size() - before;
  }
}

void History::check(int target, const Target& past, Range range, Manner manner, const Deed& deed) {
  for (const auto& entry : past.by_manner) {
    if (!are_in_conflict(entry.first, manner)) continue;
    entry.second.visit(range, [&](Range common, const std::shared_ptr<Deed>& earlier) {
      if (earlier->completed) return;
      reporter_.report({deed.company == Company::active_epoch ? Finding::Kind::end_of_epoch : Finding::Kind::flush,
                        {earlier->caller, rank_, entry.first.touch},
                        {deed.caller, rank_, manner.touch},
                        common,
                        target});
    });
  }
}

void History::complete(const Selection& selection, bool remotely, Contacts now) {
  const auto complete_among = [&](Incomplete& deeds, size_t Target::*count) {
    take(deeds, selection, [&](int target, const std::shared_ptr<Deed>& deed) {
      deed->completed = now;
      const auto past = targets_.find(target);
      --(past->second.*count);
      if (past->second.incomplete_reads + past->second.incomplete_writes == 0 && !past->second.keeps_complete)
        forget(past);
    });
  };
  complete_among(reads_, &Target::incomplete_reads);
  if (remotely) complete_among(writes_, &Target::incomplete_writes);
}

void History::forget(std::map<int, Target>::iterator target) {
  for (const auto& [manner, map] : target->second.by_manner) ranges_ -= map.size();
  targets_.erase(target);
}

void History::hand_over(Company company, const std::function<void(int, Range, Manner, const Deed&)>& visit) {
  for (auto& target : targets_) {
    for (auto& entry : target.second.by_manner) {
      auto& map = entry.second;
      map.visit(kAllBytes, [&](Range range, const std::shared_ptr<Deed>& deed) {
        if (deed->company == company) visit(target.first, range, entry.first, *deed);
      });
      const size_t before = map.size();
      map.erase_if(kAllBytes, [&](const std::shared_ptr<Deed>& deed) {
        return deed->completed && (deed->company == company || deed->company == Company::none);
      });
      ranges_ -= before - map.size();
    }
  }
  if (company != Company::passive_epoch) return;
  for (auto& [target, past] : targets_) past.keeps_complete = past.incomplete_reads + past.incomplete_writes > 0;
  for (const Incomplete* deeds : {&reads_, &writes_}) {
    for (const auto& [key, deed] : *deeds) deed->outlasts_barrier = true;
  }
}

}  // namespace farside
