#include "btl/rdma/registration_cache.hpp"

#include <algorithm>
#include <atomic>
#include <optional>

namespace farside::rdma {
namespace {

// The latest unmaps of the process. Writers neither wait nor allocate, so a reader can find a record lost.
class UnmapLog {
 public:
  void append(AddressRange memory) {
    const uint64_t number = count_.fetch_add(1);
    Record& record = records_[number % records_.size()];
    record.start = memory.start.value();
    record.size = memory.size;
    ++record.writes;
  }

  uint64_t count() const { return count_; }

  // Empty if the record is not written yet, or overwritten.
  std::optional<AddressRange> read(uint64_t number) const {
    const Record& record = records_[number % records_.size()];
    if (record.writes != number / records_.size() + 1) return {};
    const AddressRange memory{RemoteAddress(record.start), record.size};
    return count_ - number <= records_.size() ? std::optional(memory) : std::nullopt;
  }

 private:
  struct Record {
    std::atomic<uint64_t> start;
    std::atomic<uint64_t> size;
    std::atomic<uint64_t> writes;
  };

  std::atomic<uint64_t> count_;
  std::array<Record, 256> records_;
};

// Static, because the listener outlives every cache.
constinit UnmapLog unmaps{};

void note_unmap(void* start, size_t bytes) { unmaps.append({RemoteAddress::of(start), bytes}); }

bool overlap(AddressRange a, AddressRange b) { return a.start.value() < b.end() && b.start.value() < a.end(); }

}  // namespace

RegistrationCache::RegistrationCache(Pinner& pinner, WatchUnmaps watch_unmaps)
    : pinner_(pinner), hears_of_unmaps_(watch_unmaps && watch_unmaps(note_unmap)), unmaps_seen_(unmaps.count()) {}

Ref<PinnedMemory> RegistrationCache::find_or_pin(Bytes buffer, bool device_writes) {
  forget_unmapped();
  const AddressRange wanted = whole_pages({RemoteAddress::of(buffer.data()), buffer.size()});
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
    return entry.memory->range().contains(wanted) && (entry.is_writable || !device_writes);
  });
  if (found != entries_.rend()) {
    std::rotate(found.base() - 1, found.base(), entries_.end());
    return entries_.back().memory;
  }
  Ref<PinnedMemory> memory = pin(wanted, device_writes ? Use::destination : Use::source);
  if (memory && hears_of_unmaps_ && wanted.size <= kMostBytes) remember({memory, device_writes});
  return memory;
}

Ref<PinnedMemory> RegistrationCache::pin_window(AddressRange memory, const char* library) {
  if (memory.size == 0) return {};
  Ref<PinnedMemory> pinned = pin(memory, Use::window);
  if (!pinned) fail(Fault::other, library, " cannot register ", memory.size, " bytes: ", explain_errno(errno));
  return pinned;
}

Ref<PinnedMemory> RegistrationCache::pin(AddressRange memory, Use use) {
  Ref<PinnedMemory> pinned = pinner_.pin(memory, use);
  if (pinned || errno != ENOMEM || entries_.empty()) return pinned;
  entries_.clear();
  return pinner_.pin(memory, use);
}

void RegistrationCache::remember(Entry entry) {
  entries_.push_back(std::move(entry));
  size_t bytes = 0;
  for (const Entry& kept : entries_) bytes += kept.memory->range().size;
  while (entries_.size() > kMostEntries || bytes > kMostBytes) {
    bytes -= entries_.front().memory->range().size;
    entries_.erase(entries_.begin());
  }
}

void RegistrationCache::forget_unmapped() {
  const uint64_t count = unmaps.count();
  for (uint64_t number = std::exchange(unmaps_seen_, count); number < count && !entries_.empty(); ++number) {
    const std::optional<AddressRange> gone = unmaps.read(number);
    std::erase_if(entries_, [&](const Entry& entry) { return !gone || overlap(*gone, entry.memory->range()); });
  }
}

}  // namespace farside::rdma
