// What a rank keeps for a window in memory that its neighbours share.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "common/address.hpp"
#include "osc/state/accumulate_locks.hpp"
#include "osc/state/gate_word.hpp"
#include "osc/state/region_table.hpp"

namespace farside {

// A rank's signal in a round of a barrier.
struct Arrival {
  static Arrival in(uint32_t barrier, bool after_messages) { return {barrier * 2 + (after_messages ? 1 : 0)}; }
  bool is_in(uint32_t barrier) const { return word / 2 == in(barrier, false).word / 2; }
  // Whether the rank, or one that it has heard from, has sent operations as messages.
  bool is_after_messages() const { return word % 2 == 1; }

  uint32_t word = 0;
};

// What a target and one origin tell each other.
struct alignas(kCacheLine) Pairing {
  // The origin can be one barrier ahead, so they take turns.
  void arrive(Arrival arrival) { arrivals[arrival.word / 2 % 2].store(arrival.word, std::memory_order_release); }
  Arrival arrival_for(uint32_t barrier) const { return {arrivals[barrier % 2].load(std::memory_order_acquire)}; }

  // Exposure epochs. An origin that has nothing to send may complete any number ahead.
  std::atomic<uint64_t> posted{0};
  std::atomic<uint64_t> completed{0};
  std::array<std::atomic<uint32_t>, 2> arrivals{};
};

// One Pairing for each rank that shares the owner's memory follows it.
struct StateRegion {
  static size_t size_with(size_t pairings) { return sizeof(StateRegion) + pairings * sizeof(Pairing); }
  Pairing& pairing(size_t slot) { return reinterpret_cast<Pairing*>(this + 1)[slot]; }

  alignas(kCacheLine) WindowLock lock;
  alignas(kCacheLine) SharedGate gate;  // Only rank 0's is used.
  AccumulateLocks accumulate_locks;
  // Fences that the owner has left. Nothing of a later epoch may touch its memory before that.
  alignas(kCacheLine) std::atomic<uint32_t> fences{0};
  // Set for good once any of the owner's memory is on a device, which no cross-memory call reaches.
  std::atomic<bool> has_device_memory{false};
  alignas(kCacheLine) RegionIndex regions;
};

}  // namespace farside
