#include "osc/setup/route.hpp"

#include <algorithm>

namespace farside {
namespace {

bool maps_state(Relation::Place place, RoutePolicy policy) {
  return place == Relation::Place::self || policy.flavor == Flavor::allocate_shared ||
         (place == Relation::Place::same_host && policy.cpu_atomics);
}

bool neighbours_map_memory(const Record& target, RoutePolicy policy) {
  return policy.flavor != Flavor::dynamic && (target.shareable || target.memory.size == 0);
}

decltype(Route::path) choose_path(const Record& target, Relation relation, RoutePolicy policy, Mapper& mapper) {
  if (!maps_state(relation.place, policy)) {
    if (relation.accelerated && !target.on_device) return Accelerated{};
    return NonAccelerated{};
  }
  StateRegion& state = mapper.map_state(target.state);
  if (target.on_device) return CrossMemory{state};
  if (relation.place != Relation::Place::self && !neighbours_map_memory(target, policy)) return CrossMemory{state};
  return Mapped{state, target.memory.size == 0 ? nullptr : mapper.map_memory(target.memory)};
}

}  // namespace

Route route_to(const Record& target, Relation relation, RoutePolicy policy, Mapper& mapper) {
  return {.state = target.state,
          .memory = target.memory,
          .unit = target.unit,
          .path = choose_path(target, relation, policy, mapper)};
}

bool all_share_states(size_t ranks, bool one_host, RoutePolicy policy) {
  return ranks == 1 || maps_state(one_host ? Relation::Place::same_host : Relation::Place::other_host, policy);
}

bool is_wholly_mapped(std::span<const Record> records, bool one_host, RoutePolicy policy) {
  if (records.size() == 1) return true;
  return all_share_states(records.size(), one_host, policy) &&
         std::all_of(records.begin(), records.end(),
                     [&](const Record& record) { return neighbours_map_memory(record, policy); });
}

}  // namespace farside
