// The btl within a host: a ring for the messages to each process, and cross-memory calls where the kernel allows them.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "btl/btl.hpp"
#include "btl/shm/introductions.hpp"
#include "btl/shm/neighbour.hpp"
#include "btl/shm/ring.hpp"
#include "common/memory/heap.hpp"

namespace farside {

class ShmBtl;

class ShmEndpoint final : public Endpoint {
 public:
  ShmEndpoint(ShmBtl& btl, Introductions::Caller caller, bool try_cross_memory);

  Neighbour& neighbour() { return neighbour_; }

  void send(MessagePtr message) override;
  void abandon(std::string reason) override;
  RemoteMemory* memory() override { return cross_memory_ ? &neighbour_ : nullptr; }
  bool peer_is_away() const override { return neighbour_.mailbox().away.load(std::memory_order_relaxed); }
  bool begin_long_copy() override;

 private:
  friend class ShmBtl;

  int drain_backlog();
  // Wakes the peer's progress thread if frames lie unread. False once there is nothing left to watch.
  bool watch(Clock::time_point now);

  ShmBtl& btl_;
  Neighbour neighbour_;
  bool cross_memory_;
  RingWriter ring_;
  std::deque<MessagePtr> backlog_;
  uint32_t long_copies_seen_ = 0;
  uint32_t copies_to_do_alone_ = 0;
  bool watched_ = false;
  std::optional<Clock::time_point> next_look_;
};

class ShmBtl final : public Btl {
 public:
  ShmBtl(Receiver& receiver, bool try_cross_memory);
  ~ShmBtl() override;

  const ShmCard& card() const { return card_; }
  // Lets a neighbour make its endpoint for this process. As Introductions::give().
  bool introduce_to(const ShmCard& card) const { return introductions_.give(card, arena_.link()); }
  // Makes endpoints for those that have introduced themselves. Throws if the memory of one cannot be mapped.
  void take_introductions();
  // Null if there is none.
  Ref<ShmEndpoint> endpoint(const ShmCard& card) const;
  // Drops the unused endpoints of processes and sessions that have ended.
  void forget_departed();
  // Wakes this process's own progress thread. Thread-safe.
  void ring_own_doorbell() const;
  // As in Mailbox. Thread-safe.
  std::atomic<uint32_t>& yielding() const { return mailbox_->yielding; }
  // Takes the rings of the doorbell, before the progress thread looks for work. Thread-safe.
  void answer_doorbell() const;

  int poll() override;
  void keep_time(Clock::time_point now) override;
  Rest prepare_to_sleep() override { return watched_.empty() ? Rest::until_woken : Rest::briefly; }
  int wake_descriptor() const override { return arena_.doorbell().descriptor(); }

 private:
  friend class ShmEndpoint;

  Receiver& receiver_;
  bool try_cross_memory_;
  const Arena& arena_;
  Mailbox* mailbox_;
  ShmCard card_;
  Introductions introductions_;
  RingReader ring_;
  bool had_frame_ = false;
  Clock::time_point next_look_at_writers_;
  std::unordered_map<uint64_t, Ref<ShmEndpoint>> endpoints_;
  std::vector<ShmEndpoint*> watched_;
};

}  // namespace farside
