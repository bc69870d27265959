// Another process on this host: its shareable memory, its private memory and its doorbell.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "btl/btl.hpp"
#include "btl/shm/ring.hpp"
#include "common/memory/backing.hpp"
#include "common/memory/directory.hpp"
#include "common/memory/mapping.hpp"
#include "common/ref.hpp"
#include "common/spin_lock.hpp"

namespace farside {

// How to reach a process from its host.
struct ShmCard {
  uint64_t process;  // Random, so that it also tells jobs and a process's successive sessions apart.
  uint64_t host;     // Equal for processes that can expect to reach each other's Unix sockets.
  uint64_t socket;   // As in Introductions.
  uint64_t password;
  RemoteAddress directory;
  RemoteAddress mailbox;
  uint64_t holder;  // Its name in spin locks.
};

// What neighbours write to a process. It lasts as long as the process, since they may outlast its sessions.
struct Mailbox {
  uint64_t process = 0;  // Zero between sessions.
  // Set by a sender whose frames lie unread, and cleared when the application polls.
  alignas(kCacheLine) std::atomic<bool> away{false};
  // Set with the doorbell, and cleared when the progress thread answers.
  alignas(kCacheLine) std::atomic<bool> rung{false};
  // Threads of the owner that have given their core to another waiter, and will poll when they get it back.
  alignas(kCacheLine) std::atomic<uint32_t> yielding{0};
  std::atomic<uint32_t> long_copies{0};  // That the owner has begun.
  Ring::State ring;
  std::array<std::byte, 512 * kKiB> slots;
};

// A part of a neighbour's shareable memory, mapped here.
class Segment : public Counted {
 public:
  // `range` starts on a page.
  Segment(const Backing& backing, AddressRange range);

  AddressRange range() const { return range_; }
  std::byte* locate(RemoteAddress address) const { return mapping_.start() + range_.offset_of(address); }
  void include_in_core_files() const { mapping_.advise(MADV_DODUMP); }

 private:
  AddressRange range_;
  Mapping mapping_;
};

class Neighbour final : public RemoteMemory {
 public:
  // `link` is that of its arena, and `pid` is zero if this process cannot see it. Throws if its memory cannot be
  // mapped.
  Neighbour(const ShmCard& card, File link, pid_t pid);
  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;
  ~Neighbour();

  const ShmCard& card() const { return card_; }
  Mailbox& mailbox() const { return *mailbox_; }
  bool has_ended() const;
  void ring_doorbell();

  // These three are thread-safe. `range` is shareable memory.
  Ref<Segment> map(AddressRange range);
  // Null if it is private memory. For attached regions, which come and go in a cache: the mapping outlasts its use.
  Ref<Segment> map_if_shareable(AddressRange range) { return find_or_map(range, true); }
  // Lets go of the mappings of memory that the neighbour has given back, in whole or in part.
  void unmap_freed();

  // Whether the kernel lets this process use read() and write().
  bool allows_cross_memory();
  bool read(RemoteAddress base, const Shape& shape, std::byte* packed) override;
  bool write(RemoteAddress base, const Shape& shape, const std::byte* packed) override;

 private:
  struct Kept {
    Ref<Segment> segment;
    uint64_t edition;
  };

  Ref<Segment> find_or_map(AddressRange range, bool keeps);

  ShmCard card_;
  File link_;
  pid_t pid_;
  std::optional<Segment> mailbox_segment_;
  std::optional<Segment> directory_segment_;
  Mailbox* mailbox_;
  Directory* directory_;
  SpinLock lock_;
  std::vector<Kept> kept_;
  std::atomic<uint64_t> ended_editions_{0};
};

}  // namespace farside
