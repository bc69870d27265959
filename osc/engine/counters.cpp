#include "osc/engine/counters.hpp"

#include <iomanip>

#include "common/trace.hpp"

namespace farside {

const char* hint_for(uint64_t operations, uint64_t round_trips, bool on_private_memory) {
  // Fewer are not worth a change.
  constexpr uint64_t kManyOperations = 1000;
  if (operations < kManyOperations) return nullptr;
  if (on_private_memory) return "memory from MPI_Alloc_mem or MPI_Win_allocate would take the mapped route";
  if (2 * round_trips > operations)
    return "most operations wait for a round trip of their own; issue several before each flush or unlock";
  return nullptr;
}

void Summary::add(const std::string& title, const WindowCounts& counts) {
  WindowCounts& total = by_title_[title];
  for (size_t route = 0; route < total.size(); ++route) {
    for (size_t i = 0; i < kCounters; ++i) total[route].values[i] += counts[route].values[i];
  }
}

void Summary::print() {
  const auto row = [](const auto& values, std::string_view route, const std::string& title) {
    std::string line;
    for (const auto& value : values) line += text(std::setw(14), value);
    trace::line(line, "  ", std::left, std::setw(17), route, title);
  };
  if (by_title_.empty()) return;
  row(std::array{"operations", "bytes", "flushes", "round trips", "lock waits"}, "route", "windows");
  for (auto& [title, counts] : by_title_) {
    for (size_t route = 0; route < counts.size(); ++route) {
      if (counts[route].values == RouteCounts().values) continue;
      row(counts[route].values, kRouteNames[route], title);
      if (const char* hint = hint_for(counts[route][Counter::operations], counts[route][Counter::round_trips],
                                      route == kCrossMemoryRoute))
        trace::line("hint: ", hint);
    }
  }
}

}  // namespace farside
