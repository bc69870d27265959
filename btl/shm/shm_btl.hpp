// The btl within a host: rings for messages, and cross-memory calls where the kernel allows them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "btl/btl.hpp"
#include "btl/shm/neighbour.hpp"
#include "btl/shm/ring.hpp"
#include "common/memory/heap.hpp"

namespace farside {

class ShmBtl;

// The slots follow it.
struct alignas(2 * kCacheLine) RingHeader {
  Ring::Progress progress{0};
  alignas(2 * kCacheLine) RingName previous;
  uint64_t capacity = 0;
};

class ShmEndpoint final : public Endpoint {
 public:
  ShmEndpoint(ShmBtl& btl, const ShmCard& card, bool try_cross_memory);

  Neighbour& neighbour() { return neighbour_; }

  void send(MessagePtr message) override;
  RemoteMemory* memory() override { return cross_memory_ ? &neighbour_ : nullptr; }
  bool peer_is_away() const override { return neighbour_.mailbox().away.load(std::memory_order_relaxed); }
  bool begin_long_copy() override;

 private:
  friend class ShmBtl;

  void connect();
  int drain_backlog();
  // Wakes the peer's progress thread if frames lie unread. False once there is nothing left to watch.
  bool watch(Clock::time_point now);

  ShmBtl& btl_;
  Neighbour neighbour_;
  bool cross_memory_;
  SharedPtr<RingHeader> ring_memory_;
  std::optional<RingWriter> ring_;
  std::deque<MessagePtr> backlog_;
  uint32_t long_copies_seen_ = 0;
  uint32_t copies_to_do_alone_ = 0;
  bool watched_ = false;
  std::optional<Clock::time_point> next_look_;
};

class ShmBtl final : public Btl {
 public:
  ShmBtl(Receiver& receiver, bool try_cross_memory);

  const ShmCard& card() const { return card_; }
  // Throws if the process's memory cannot be mapped.
  ShmEndpoint& endpoint(const ShmCard& card);
  // Wakes this process's own progress thread. Thread-safe.
  void ring_own_doorbell() const;
  // As in Mailbox. Thread-safe.
  std::atomic<uint32_t>& yielding() const { return mailbox_->yielding; }
  // Takes the rings of the doorbell, before the progress thread looks for work. Thread-safe.
  void answer_doorbell() const;

  int poll() override;
  void keep_time(Clock::time_point now) override;
  Rest prepare_to_sleep() override { return watched_.empty() ? Rest::until_woken : Rest::briefly; }
  int wake_descriptor() const override { return doorbell_[0].descriptor(); }

 private:
  friend class ShmEndpoint;

  struct Inbound {
    RingReader ring;
    Ref<Segment> segment;
  };

  void adopt_new_rings();

  Receiver& receiver_;
  bool try_cross_memory_;
  std::array<File, 2> doorbell_;
  SharedPtr<Mailbox> mailbox_;
  ShmCard card_;
  std::unordered_map<uint64_t, Ref<ShmEndpoint>> endpoints_;
  std::vector<ShmEndpoint*> watched_;
  std::vector<Inbound> inbound_;
};

}  // namespace farside
