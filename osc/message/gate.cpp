#include "osc/message/gate.hpp"

namespace farside {
namespace {

constexpr int kChildren = 8;

}  // namespace

Gate::Entry Gate::request(GateSide side, bool defers) {
  Entry entry{GateClaim(side, defers)};
  const StateRegion* first = ranks_.state_of(0);
  if (!first) {
    entry.request = ++requests_;
    send(0, {.kind = GateNote::Kind::enter, .side = side, .defers = defers, .request = entry.request});
  } else if (side == GateSide::lock_all && !first->gate.look().is_ready) {
    place_.all_share_memory || place_.rank == 0 ? begin_recall() : send(0, {GateNote::Kind::recall});
  }
  return entry;
}

bool Gate::advance(Entry& entry) {
  if (entry.request != 0) return entry.is_granted = entry.is_granted || granted_.erase(entry.request) > 0;
  continue_recall();
  // Most claims get in at once, and need no clock.
  return ranks_.state_of(0)->gate.advance(entry.claim, std::exchange(entry.is_new, false) ? kNotYet : Clock::now());
}

void Gate::leave() {
  StateRegion* first = ranks_.state_of(0);
  first ? first->gate.leave() : send(0, {GateNote::Kind::leave});
}

void Gate::receive(int source, const GateNote& note) {
  switch (note.kind) {
    case GateNote::Kind::enter:
      waiting_.push_back({source, note.request, GateClaim(note.side, note.defers != 0)});
      if (note.side == GateSide::lock_all) begin_recall();
      return park();
    case GateNote::Kind::granted:
      granted_.insert(note.request);
      return;
    case GateNote::Kind::leave:
      return leave();
    case GateNote::Kind::recall:
      return begin_recall();
    case GateNote::Kind::recalled:
      unanswered_.erase(source);
      return;
  }
}

int Gate::resume() {
  continue_recall();
  const Clock::time_point now = Clock::now();
  return static_cast<int>(std::erase_if(waiting_, [&](Waiting& waiting) {
    if (!ranks_.state_of(0)->gate.advance(waiting.claim, now)) return false;
    send(waiting.rank, {.kind = GateNote::Kind::granted, .request = waiting.request});
    return true;
  }));
}

void Gate::begin_recall() {
  if (std::exchange(is_recalled_, true)) return;
  is_recalling_ = true;
  if (place_.all_share_memory) return;
  park();
  const int64_t first = int64_t{place_.rank} * kChildren + 1;
  for (int64_t child = first; child < std::min<int64_t>(first + kChildren, place_.size); ++child) {
    unanswered_.insert(static_cast<int>(child));
    send(static_cast<int>(child), {GateNote::Kind::recall});
  }
}

void Gate::continue_recall() {
  if (!is_recalling_) return;
  if (place_.all_share_memory) {
    // All are marked before any is waited for, or new writers could keep the later ones busy.
    bool all_clear = true;
    for (int rank = locks_cleared_; rank < place_.size; ++rank) {
      all_clear = ranks_.state_of(rank)->lock.require_gate() && all_clear;
      if (all_clear) locks_cleared_ = rank + 1;
    }
    if (!all_clear) return;
  } else {
    const bool is_clear =
        place_.has_nic_locks ? ungated_locks_ == 0 : ranks_.state_of(place_.rank)->lock.require_gate();
    if (!is_clear || !unanswered_.empty()) return;
  }
  is_recalling_ = false;
  if (place_.all_share_memory || place_.rank == 0) return ranks_.state_of(0)->gate.set_ready();
  send((place_.rank - 1) / kChildren, {GateNote::Kind::recalled});
}

}  // namespace farside
