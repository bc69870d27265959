// A window as its executors see it: the memory that they may touch, and the state that they may change.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "btl/network.hpp"
#include "common/address.hpp"
#include "common/data/shape.hpp"
#include "osc/message/device.hpp"
#include "osc/state/region_table.hpp"
#include "osc/state/state_region.hpp"

namespace farside {

class Gate;

// What has come in for the fence that this rank is in, or enters next.
struct FenceTally {
  std::map<uint32_t, uint32_t> notices;  // For each rank, how many fence_end commands are on their way to it.
  uint32_t ends = 0;
};

struct RegisteredRegion {
  uint64_t size;
  Ref<Registration> registration;
};

inline AddressRange range_at(RemoteAddress base, Bounds bounds) { return {base + bounds.lower, bounds.size()}; }

// Whether holds(range) for each block. The gaps of a datatype may fall between attached regions.
template <class Holds>
bool holds_each_block(RemoteAddress base, const Shape& shape, Holds holds) {
  bool all = true;
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
    all = all && holds(AddressRange{base + offset, length});
  });
  return all;
}

struct Exposure {
  bool holds(AddressRange range) const { return dynamic ? regions.find(range).has_value() : memory.contains(range); }
  bool holds(RemoteAddress base, const Shape& shape, Bounds bounds) const {
    return holds(range_at(base, bounds)) ||
           (dynamic && !shape.is_run() &&
            holds_each_block(base, shape, [&](AddressRange block) { return holds(block); }));
  }

  StateRegion& state;
  AddressRange memory;
  bool dynamic;
  uint32_t ranks;
  Gate* gate = nullptr;  // Set before the first frame.
  RegionTable regions{state.regions};
  FenceTally fence{};
  std::map<uint64_t, RegisteredRegion> registered{};  // By start.
  DeviceRanges on_device{};
};

}  // namespace farside
