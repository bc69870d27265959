// Keeps large origin buffers registered from one operation to the next, until they are unmapped.
#pragma once

#include <vector>

#include "btl/rdma/memory.hpp"

namespace farside::rdma {

class RegistrationCache {
 public:
  static constexpr size_t kMostEntries = 128;
  static constexpr size_t kMostBytes = 1024 * kMiB;

  // Keeps nothing unless Open MPI reports unmapping.
  RegistrationCache(Pinner& pinner, WatchUnmaps watch_unmaps);

  // Null if the buffer cannot be registered.
  Ref<PinnedMemory> find_or_pin(Bytes buffer, bool device_writes);
  // Not kept in the cache. Null for empty memory. Throws in the name of `library`.
  Ref<PinnedMemory> pin_window(AddressRange memory, const char* library);
  void forget_unmapped();

 private:
  struct Entry {
    Ref<PinnedMemory> memory;
    bool is_writable;
  };

  // Empties the cache if locked memory runs out. Null, with errno set, on failure.
  Ref<PinnedMemory> pin(AddressRange memory, Use use);
  void remember(Entry entry);

  Pinner& pinner_;
  bool hears_of_unmaps_;
  uint64_t unmaps_seen_;
  std::vector<Entry> entries_;  // The one used last is at the back.
};

}  // namespace farside::rdma
