// What a window tells of itself: its routes, its addresses and its counters.
#include <map>

#include "common/trace.hpp"
#include "osc/window/window.hpp"

namespace farside {

std::string Window::title() const {
  constexpr std::array<std::string_view, 4> kFlavors{"allocate", "allocate_shared", "create", "dynamic"};
  const std::string kind = text(kFlavors[static_cast<size_t>(policy_.flavor)], " window");
  return name_ && *name_ ? text(kind, " \"", name_, "\"") : kind;
}

// Empty if there is no faster route.
std::string_view Window::why_not_faster(int rank, const Route& route) const {
  if (std::holds_alternative<Mapped>(route.path)) return {};
  if (records_[rank].on_device) return "copied by the target, because the memory is on a device";
  if (team_->is_on_this_host(rank)) {
    if (!policy_.cpu_atomics) return "not mapped, because osc_farside_cpu_atomics is off";
    if (!team_->endpoint(rank).memory()) return "no cross-memory calls, because they are refused or off";
    if (policy_.flavor == Flavor::dynamic) return "regions are mapped if they come from MPI_Alloc_mem";
    return "not mapped, because the memory is not from MPI_Alloc_mem";
  }
  if (std::holds_alternative<Accelerated>(route.path)) return {};
  return team_->network().accelerated_btl() ? "no RDMA, because the target has not registered its memory"
                                            : "no RDMA, because the btl has no device for it";
}

void Window::explain() {
  if (!trace::enabled(trace::Topic::windows) && !trace::enabled(trace::Topic::addresses)) return;
  std::map<std::string, int> routes;
  std::set<std::string_view> reasons;
  bool locks_by_message = false;
  for (int rank = 0; rank < team_->size(); ++rank) {
    std::vector<Ref<Segment>> segments;
    const Route route = route_to(rank, segments);
    const bool is_mapped = std::holds_alternative<Mapped>(route.path);
    ++routes[is_mapped ? text(route.name()) : text(route.name(), " over ", team_->btl_name(rank))];
    reasons.insert(why_not_faster(rank, route));
    locks_by_message = locks_by_message || (!is_mapped && !std::holds_alternative<CrossMemory>(route.path));
    if (trace::enabled(trace::Topic::addresses)) {
      trace::line("address of rank ", rank, " at rank ", team_->rank(), ": state ", route.state, " memory ",
                  route.memory.start, " route ", route.name());
    }
  }
  if (trace::enabled(trace::Topic::addresses)) {
    trace::line("own address of rank ", team_->rank(), ": state ", RemoteAddress::of(state_.get()), " memory ",
                exposure_->memory.start);
  }
  if (!trace::enabled(trace::Topic::windows)) return;

  std::string line;
  for (const auto& [name, ranks] : routes) line += text(line.empty() ? "" : ", ", ranks, " ", name);
  line += team_->network().explanation();
  for (const std::string_view reason : reasons) line += reason.empty() ? "" : text("; ", reason);
  const char* by_cpu = locks_by_message ? "the CPU atomics of the origin or the target" : "CPU atomics";
  trace::line(title(), " of ", size_, " ranks: ", line, "; locks by ", nic_locks_ ? "NIC atomics" : by_cpu,
              ", accumulates under the target's accumulate lock");
}

// The fast paths count nothing, so they end here.
void Window::start_counting() {
  const Guard guard = enter();
  counts_everything_ = true;
  for (Peer* peer : touched_.all()) fast_->shortcut(peer->rank).close();
  update_flush_is_trivial();
}

uint64_t Window::count(size_t route, Counter counter) {
  const Guard guard = enter();
  return counts_[route][counter];
}

}  // namespace farside
