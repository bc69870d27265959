#include "common/memory/directory.hpp"

#include <algorithm>
#include <mutex>

namespace farside {

Directory::Entry* Directory::first_after(uint64_t address) {
  return std::partition_point(entries_.data(), entries_.data() + count_,
                              [&](const Entry& entry) { return entry.start <= address; });
}

void Directory::add(AddressRange chunk) {
  const std::lock_guard guard(lock_);
  if (count_ == entries_.size()) fail(Fault::no_memory, "a process cannot share more than ", count_, " large blocks");
  Entry* place = first_after(chunk.start.value());
  std::copy_backward(place, entries_.data() + count_, entries_.data() + count_ + 1);
  *place = {chunk.start.value(), chunk.size, ++editions_};
  ++count_;
}

void Directory::remove(RemoteAddress start) {
  const std::lock_guard guard(lock_);
  Entry* next = first_after(start.value());
  std::copy(next, entries_.data() + count_--, next - 1);
  ended_editions_.fetch_add(1);
}

void Directory::renew(RemoteAddress start) {
  const std::lock_guard guard(lock_);
  first_after(start.value())[-1].edition = ++editions_;
  ended_editions_.fetch_add(1);
}

std::optional<Directory::Entry> Directory::find(AddressRange range) {
  const std::lock_guard guard(lock_);
  const Entry* next = first_after(range.start.value());
  if (next == entries_.data() || !next[-1].range().contains(range)) return {};
  return next[-1];
}

bool Directory::has_any_in(AddressRange range) {
  const std::lock_guard guard(lock_);
  const Entry* next = first_after(range.end() - 1);
  return next != entries_.data() && next[-1].range().end() > range.start.value();
}

}  // namespace farside
