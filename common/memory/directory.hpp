// The list of a process's chunks of shareable memory. It lies in such memory, and neighbours search it themselves.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "common/address.hpp"
#include "common/spin_lock.hpp"

namespace farside {

// Thread-safe. Only the owner changes it.
class Directory {
 public:
  struct Entry {
    AddressRange range() const { return {RemoteAddress(start), size}; }

    uint64_t start;
    uint64_t size;
    // Never used twice. While it stays, no page of the chunk is replaced.
    uint64_t edition;
  };

  void add(AddressRange chunk);
  void remove(RemoteAddress start);
  // Starts a new edition.
  void renew(RemoteAddress start);

  // The chunk that holds all of the range.
  std::optional<Entry> find(AddressRange range);
  bool has_any_in(AddressRange range);
  // Changes when an edition ends.
  uint64_t ended_editions() const { return ended_editions_.load(std::memory_order_acquire); }

 private:
  Entry* first_after(uint64_t address);

  alignas(kCacheLine) std::atomic<uint64_t> ended_editions_{0};
  alignas(kCacheLine) SpinLock lock_;
  uint64_t editions_ = 0;
  size_t count_ = 0;
  std::array<Entry, 32768> entries_;  // In order. The unused ones are never touched.
};

}  // namespace farside
