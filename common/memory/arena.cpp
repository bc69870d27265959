#include "common/memory/arena.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <tuple>

namespace farside {

Arena::Arena() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    fail_naming_limit("create a pair of sockets");
  link_ = File(ends[0], "create a socket");
  doorbell_ = File(ends[1], "create a socket");
  directory_ = map(sizeof(Directory), 1);
  directory_.advise(MADV_DONTDUMP);
  new (directory_.start()) Directory;
  directory().add(directory_.range());
}

Mapping Arena::map(size_t bytes, size_t alignment) {
  Mapping mapping(bytes, alignment, 0);
  if (backing_.cover(mapping.range())) must_publish_ = true;
  publish();
  backing_.erase(mapping.range());  // A neighbour may have touched an earlier chunk here after its end.
  if (!backing_.map(mapping.range(), mapping.start(), MAP_SHARED)) fail_naming_limit("map shared memory");
  return mapping;
}

// The link is never without a message.
void Arena::publish() {
  if (!must_publish_) return;
  backing_.publish(doorbell_);
  if (std::exchange(has_published_, true)) recv(link_.descriptor(), nullptr, 0, 0);
  must_publish_ = false;
}

Arena::Chunk Arena::take(size_t bytes, size_t alignment, Use use) {
  Mapping mapping = map(bytes, alignment);
  const Chunk chunk(mapping.start(), mapping.size());
  if (use == Use::messages) mapping.advise(MADV_DONTDUMP);
  const Record& record = chunks_.emplace(chunk.data(), Record{std::move(mapping), use}).first->second;
  if (const std::optional<Error> error = attempt([&] { directory().add(record.mapping.range()); })) {
    chunks_.erase(chunk.data());
    throw Error(*error);
  }
  watch(record);
  return chunk;
}

void Arena::give_back(Chunk chunk) noexcept {
  const auto record = chunks_.find(chunk.data());
  const AddressRange range = record->second.mapping.range();
  directory().remove(range.start);
  huge_pages_.forget(record->second.mapping);
  chunks_.erase(record);
  backing_.erase(range);
  if (backing_.close_if([&](AddressRange span) { return !directory().has_any_in(span); })) must_publish_ = true;
  attempt([&] { publish(); });
}

void Arena::renew(Chunk chunk) noexcept {
  directory().renew(RemoteAddress::of(chunk.data()));
  watch(chunks_.find(chunk.data())->second);
}

// In a shared window, what lies ahead of one rank's fill is the next rank's to touch first.
void Arena::watch(const Record& chunk) noexcept { huge_pages_.watch(chunk.mapping, chunk.use != Use::shared_window); }

void Arena::discard(std::span<std::byte> part) noexcept {
  const uint64_t first = round_up(RemoteAddress::of(part.data()).value(), page_size());
  const uint64_t end = RemoteAddress::of(part.data() + part.size()).value() / page_size() * page_size();
  if (first < end) madvise(RemoteAddress(first).own_pointer(), end - first, MADV_REMOVE);
}

// The parent copies, because it must not go on until the copy is made.
void Arena::before_fork() noexcept {
  for (auto& [start, chunk] : chunks_) {
    if (chunk.use != Use::alloc_mem) continue;
    attempt([this, &record = chunk] {
      Mapping copy(record.mapping.size(), 1, 0);
      if (mprotect(copy.start(), copy.size(), PROT_READ | PROT_WRITE) != 0) return;
      if (backing_.copy(record.mapping.range(), copy.start())) record.snapshot = std::move(copy);
    });
  }
}

void Arena::after_fork_in_parent() noexcept {
  for (auto& [start, chunk] : chunks_) chunk.snapshot = {};
}

// fork() cannot fail any more, so a chunk for whose copy there was no room is treated as a window.
void Arena::after_fork_in_child() noexcept {
  for (const auto& [start, chunk] : chunks_) {
    const size_t size = chunk.mapping.size();
    if (chunk.snapshot.start()) {
      // UCX's hook on mremap() drops the last argument.
      syscall(SYS_mremap, chunk.snapshot.start(), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
    } else if (chunk.use == Use::alloc_mem || chunk.use == Use::window) {
      std::ignore = backing_.map(chunk.mapping.range(), start, MAP_PRIVATE | MAP_NORESERVE);
    }
  }
  doorbell_ = {};  // Or the child would hide its parent's end.
}

}  // namespace farside
