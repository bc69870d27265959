// What an origin has outstanding at each target, waiting for it, and the errors that targets report.
#pragma once

#include <optional>
#include <vector>

#include "osc/epoch/health.hpp"

namespace farside {

class Completion {
 public:
  Completion(Peers& peers, Epochs& epochs, Health& health, Observer& observer)
      : peers_(peers), epochs_(epochs), health_(health), observer_(observer) {}
  Completion(const Completion&) = delete;
  Completion& operator=(const Completion&) = delete;
  ~Completion();

  // Sends a single thread's next small accumulates through the queue, unless nothing would see to their progress.
  void open_queue() noexcept;

  // Whether a batch of this epoch is gathering, which a small operation may join with no further ado.
  static bool is_gathering(const Peer& peer) {
    return peer.outstanding.messaged && is_unflushed(peer) && peer.channel->outbox().is_gathering();
  }
  // For a command on the target's memory, which must wait there for the epoch.
  Outbox& outbox_for(Guard& guard, Peer& peer);
  // For any other.
  Outbox& outbox_with_room(Guard& guard, Peer& peer);
  void signal(Guard& guard, Peer& peer, Action action, uint32_t argument = 0) {
    outbox_with_room(guard, peer).signal(action, argument, peer.route.state.value());
  }
  static bool is_unflushed(const Peer& peer) { return peer.outstanding.place != 0; }
  void note_unflushed(Peer& peer);

  void await_mark(Guard& guard, Peer& peer, uint64_t mark);
  // After this, the peer gets what was shipped even if this process never polls again.
  void await_sent(Guard& guard, Peer& peer);
  void await_rdma(Guard& guard, Peer& peer, Level level);
  void flush(Guard& guard, Peer& peer, Level level);
  void flush_all(Guard& guard, Level level);
  // Ends the epoch to the peer, whose operations are complete.
  void close(Peer& peer);

  // An active epoch ends with a signal to each target, and asks for a receipt only where it needs one.
  static void ship(Peer& peer);
  void end_active_epoch(Guard& guard);

  // Round the window's last barrier. Afterwards no frame of it is under way, so none can reach a communicator that is
  // gone.
  void confirm_all(Guard& guard);
  void drain(Guard& guard);

  // The first since the last call.
  void throw_targets_error() {
    if (refusal_) [[unlikely]]
      throw *std::exchange(refusal_, {});
  }

 private:
  uint64_t begin_flush(Guard& guard, Peer& peer, Level level);
  void end_flush(Guard& guard, Peer& peer, uint64_t mark, Level level);
  void note_flushed(Peer& peer);
  void collect_refusal(Peer& peer);

  Peers& peers_;
  Epochs& epochs_;
  Health& health_;
  Observer& observer_;
  std::vector<Peer*> unflushed_;
  std::optional<Error> refusal_;
  std::unique_ptr<AccumulateQueue> queue_;
};

}  // namespace farside
