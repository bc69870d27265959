// Keeps large origin buffers registered from one operation to the next, until they are unmapped.
#pragma once

#include <vector>

#include "btl/verbs/memory.hpp"

namespace farside::verbs {

class RegistrationCache {
 public:
  static constexpr size_t kMostEntries = 128;
  static constexpr size_t kMostBytes = 1024 * kMiB;

  // Keeps nothing unless the host reports unmapping.
  RegistrationCache(ibv_pd* domain, WatchUnmaps watch_unmaps);

  // Null if the buffer cannot be registered.
  Ref<PinnedMemory> find_or_pin(Bytes buffer, bool device_writes);
  // Bypasses the cache, but empties it if locked memory runs out. Null, with errno set, on failure.
  Ref<PinnedMemory> pin(AddressRange memory, int access);
  void forget_unmapped();

 private:
  struct Entry {
    Ref<PinnedMemory> memory;
    bool is_writable;
  };

  void remember(Entry entry);

  ibv_pd* domain_;
  bool hears_of_unmaps_;
  uint64_t unmaps_seen_;
  std::vector<Entry> entries_;  // The one used last is at the back.
};

}  // namespace farside::verbs
