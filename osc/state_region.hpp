// What a rank keeps for a window in memory that its neighbours share.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "common/address.hpp"
#include "common/spin_lock.hpp"
#include "osc/region_table.hpp"
#include "osc/window_lock.hpp"

namespace farside {

// How many exposure epochs a target has opened for one origin, and how many of them the origin has completed.
struct alignas(kCacheLine) Pairing {
  std::atomic<uint32_t> posted{0};
  std::atomic<uint32_t> completed{0};
};

// One Pairing for each rank that shares the owner's memory follows it.
struct StateRegion {
  static size_t size_with(size_t pairings) { return sizeof(StateRegion) + pairings * sizeof(Pairing); }
  Pairing& pairing(size_t slot) { return reinterpret_cast<Pairing*>(this + 1)[slot]; }

  alignas(kCacheLine) WindowLock lock;
  // Every accumulate holds this, whoever runs it and however small it is: one mechanism for each location.
  alignas(kCacheLine) SpinLock accumulate_lock;
  // Fences that the owner has left. Nothing of a later epoch may touch its memory before that.
  alignas(kCacheLine) std::atomic<uint32_t> fences{0};
  // Set for good once any of the owner's memory is on a device, which no cross-memory call reaches.
  std::atomic<bool> has_device_memory{false};
  // For each round of a fence through shared memory, the last fence that the round's sender has entered.
  alignas(kCacheLine) std::array<std::atomic<uint32_t>, 16> arrivals{};
  alignas(kCacheLine) RegionIndex regions;
};

}  // namespace farside
