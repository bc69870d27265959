// Another process on this host: its shareable memory, its private memory and its doorbell.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "btl/btl.hpp"
#include "common/ref.hpp"
#include "common/spin_lock.hpp"

namespace farside {

// How to reach a process from its host.
struct ShmCard {
  uint64_t process;  // Random, so that it also tells jobs apart.
  uint64_t host;     // Equal for processes that can expect to see each other's descriptors.
  AddressRange arena;
  RemoteAddress mailbox;
  int32_t pid;
  int32_t arena_descriptor;
  int32_t doorbell_descriptor;
};

struct RingName {
  uint64_t process = 0;
  RemoteAddress address{0};
};

// What neighbours write to a process.
struct Mailbox {
  uint64_t process = 0;
  SpinLock lock;
  RingName newest_ring;  // Each ring names the one announced before it.
  std::atomic<uint32_t> rings{0};
  // Set by a sender whose frames lie unread, and cleared when the application polls.
  alignas(kCacheLine) std::atomic<bool> away{false};
  // Set with the doorbell, and cleared when the progress thread answers.
  alignas(kCacheLine) std::atomic<bool> rung{false};
  // Threads of the owner that have given their core to another waiter, and will poll when they get it back.
  alignas(kCacheLine) std::atomic<uint32_t> yielding{0};
  std::atomic<uint32_t> long_copies{0};  // That the owner has begun.
};

// A part of a neighbour's arena, mapped here.
class Segment : public Counted {
 public:
  Segment(const File& arena, uint64_t offset, AddressRange range);
  ~Segment() override;

  AddressRange range() const { return range_; }
  std::byte* locate(RemoteAddress address) const { return mapping_ + range_.offset_of(address); }

 private:
  AddressRange range_;
  std::byte* mapping_;
};

class Neighbour final : public RemoteMemory {
 public:
  // Throws if the process's memory cannot be mapped.
  explicit Neighbour(const ShmCard& card);

  const ShmCard& card() const { return card_; }
  Mailbox& mailbox() const { return *mailbox_; }
  // `range` lies in the neighbour's arena. Thread-safe.
  Ref<Segment> map(AddressRange range);
  // The same for memory that the program may point to. The mapping ends with its last use, which tells this process's
  // registration caches that the pages may change.
  Ref<Segment> map_for_program(AddressRange range) const;
  // Null if it is private memory.
  Ref<Segment> map_if_shareable(AddressRange range) {
    return card_.arena.contains(range) ? map(range) : Ref<Segment>();
  }
  bool has_ended() const { return farside::has_ended(card_.pid); }
  void ring_doorbell();

  // Whether the kernel lets this process use read() and write().
  bool allows_cross_memory();
  bool read(RemoteAddress base, const Shape& shape, std::byte* packed) override;
  bool write(RemoteAddress base, const Shape& shape, const std::byte* packed) override;

 private:
  Ref<Segment> map_in_steps(AddressRange range, uint64_t step) const;
  File open(int descriptor, const char* action) const;

  ShmCard card_;
  SpinLock lock_;
  std::vector<Ref<Segment>> segments_;
  Ref<Segment> home_;
  Mailbox* mailbox_;
  File doorbell_;
};

}  // namespace farside
