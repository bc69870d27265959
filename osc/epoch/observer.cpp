#include "osc/epoch/observer.hpp"

#include <map>
#include <set>

#include "common/trace.hpp"

namespace farside {

Observer::Observer(Peers& peers, Epochs& epochs, const char* name) : peers_(peers), epochs_(epochs), name_(name) {
  if (trace::enabled(trace::Topic::summary)) turn_on();
}

std::string Observer::title() const {
  constexpr std::array<std::string_view, 4> kFlavors{"allocate", "allocate_shared", "create", "dynamic"};
  const std::string kind = text(kFlavors[static_cast<size_t>(peers_.policy().flavor)], " window");
  return name_ && *name_ ? text(kind, " \"", name_, "\"") : kind;
}

// Empty if there is no faster route.
std::string_view Observer::why_not_faster(int rank, const Route& route) const {
  Team& team = peers_.team();
  if (std::holds_alternative<Mapped>(route.path)) return {};
  if (peers_.record(rank).on_device) return "copied by the target, because the memory is on a device";
  if (team.is_on_this_host(rank)) {
    if (!peers_.policy().cpu_atomics) return "not mapped, because osc_farside_cpu_atomics is off";
    if (rank != team.rank() && !team.relation_to(rank, false).accelerated)
      return "no cross-memory calls, because they are refused or off";
    if (peers_.policy().flavor == Flavor::dynamic) return "regions are mapped if they come from MPI_Alloc_mem";
    return team.limits_addresses()
               ? "not mapped, because the memory is not from MPI_Alloc_mem, or does not fit `ulimit -v`"
               : "not mapped, because the memory is not from MPI_Alloc_mem";
  }
  if (std::holds_alternative<Accelerated>(route.path)) return {};
  return team.network().accelerated_btl() ? "no RDMA, because the target has not registered its memory"
                                          : "no RDMA, because the btl has no device for it";
}

void Observer::explain_routes() const {
  const bool tells_addresses = trace::enabled(trace::Topic::addresses);
  if (!trace::enabled(trace::Topic::windows) && !tells_addresses) return;
  Team& team = peers_.team();
  std::map<std::string, int> routes;
  std::set<std::string_view> reasons;
  bool locks_by_message = false;
  for (int rank = 0; rank < team.size(); ++rank) {
    std::vector<Ref<Segment>> segments;
    const Route route = peers_.route_to(rank, segments);
    ++routes[std::holds_alternative<Mapped>(route.path) ? text(route.name())
                                                        : text(route.name(), " over ", team.btl_name(rank))];
    reasons.insert(why_not_faster(rank, route));
    locks_by_message = locks_by_message || !route.shared_state();
    if (tells_addresses) {
      trace::line("address of rank ", rank, " at rank ", team.rank(), ": state ", route.state, " memory ",
                  route.memory.start, " route ", route.name());
    }
  }
  if (!trace::enabled(trace::Topic::windows)) return;

  std::string line;
  for (const auto& [name, ranks] : routes) line += text(line.empty() ? "" : ", ", ranks, " ", name);
  line += team.network().explanation();
  for (const std::string_view reason : reasons) line += reason.empty() ? "" : text("; ", reason);
  const char* by_cpu = locks_by_message ? "the CPU atomics of the origin or the target" : "CPU atomics";
  trace::line(title(), " of ", team.size(), " ranks: ", line, "; locks by ",
              peers_.has_nic_locks() ? "NIC atomics" : by_cpu, ", accumulates under the target's accumulate lock");
}

void Observer::turn_on() {
  is_on_ = is_timing_ = true;
  epochs_.slow_down();
}

uint64_t Observer::total(Counter counter) {
  uint64_t sum = 0;
  for (RouteCounts& counts : counts_) sum += counts[counter];
  return sum;
}

bool Observer::has_private_neighbours() const {
  return peers_.policy().flavor == Flavor::create &&
         std::ranges::any_of(peers_.team().ranks_on_this_host(), [&](int rank) {
           return peers_.known(rank) && peers_.known(rank)->route.path.index() == kCrossMemoryRoute;
         });
}

void Observer::start_timing(std::function<void(const Waited&)> listener) {
  is_timing_ = true;
  if (listener) listener_ = std::move(listener);
}

void Observer::note_wait(const Peer* peer, Clock::time_point since, Clock::time_point until, bool is_for_lock,
                         bool is_over) noexcept {
  if (peer && busy_lock_ == std::pair(peer, peer->epochs_closed)) {
    is_for_lock = true;
    if (is_over) busy_lock_ = {};
  }
  // A wait for no one rank is for messages.
  waited_[peer ? peer->route.path.index() : waited_.size() - 1] += std::chrono::nanoseconds(until - since).count();
  if (listener_) attempt([&] { listener_({since, until, peer ? peer->rank : -1, is_for_lock}); });
}

void Observer::note_busy_lock(const Peer& peer) {
  count(peer, Counter::lock_waits);
  busy_lock_ = {&peer, peer.epochs_closed};
}

void Observer::sum_up(Summary& summary) {
  if (trace::enabled(trace::Topic::summary) && name_) attempt([&] { summary.add(title(), counts_); });
  name_ = nullptr;
}

}  // namespace farside
