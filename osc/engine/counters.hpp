// What a window has done, for MPI_T and for the `summary` trace.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace farside {

// In the order of the performance variables in osc/ompi/variables.c.
enum class Counter : uint8_t { operations, bytes, flushes, round_trips, lock_waits };
constexpr size_t kCounters = 5;

struct RouteCounts {
  uint64_t& operator[](Counter counter) { return values[static_cast<size_t>(counter)]; }

  std::array<uint64_t, kCounters> values{};
};

// In the order of Route::path.
inline constexpr std::array<std::string_view, 4> kRouteNames{"mapped", "cross-memory", "accelerated",
                                                             "non-accelerated"};

constexpr size_t kCrossMemoryRoute = 1;

// Null if there is no advice.
const char* hint_for(uint64_t operations, uint64_t round_trips, bool on_private_memory);

using WindowCounts = std::array<RouteCounts, kRouteNames.size()>;

// The counts of the windows that are gone. Windows with one title share a row, since some programs make thousands.
class Summary {
 public:
  void add(const std::string& title, const WindowCounts& counts);
  void print();

 private:
  std::map<std::string, WindowCounts> by_title_;
};

}  // namespace farside
