// The queues that all connections of a process share.
#pragma once

#include <array>

#include "btl/verbs/device.hpp"

namespace farside::verbs {

constexpr FrameLimits kFrameLimits{.largest = 32 * kKiB, .batch = 8 * kKiB};

class CompletionQueue {
 public:
  CompletionQueue(const Device& device, ibv_comp_channel* channel, int entries);

  ibv_cq* get() const { return queue_.get(); }

  // Empties the queue, and returns the number of completions.
  template <class Handler>
  int drain(Handler handle) {
    int total = 0;
    for (bool may_have_more = true; may_have_more;) {
      may_have_more = fetched_ > 0 || fetch() == kBatch;
      const int count = std::exchange(fetched_, 0);
      for (int i = 0; i < count; ++i) handle(batch_[i]);
      total += count;
    }
    return total;
  }
  // Has the next completion signal the channel. False if there is one already.
  bool arm();

 private:
  static constexpr int kBatch = 16;

  int fetch();

  Owned<ibv_cq> queue_;
  std::array<ibv_wc, kBatch> batch_{};
  int fetched_ = 0;
};

// What a connection can have posted.
struct SendLimits {
  size_t depth;
  size_t inline_bytes;
};

class Queues {
 public:
  explicit Queues(Device& device);

  // Give `id` its queue pair.
  SendLimits equip_sender(rdma_cm_id* id);
  void equip_receiver(rdma_cm_id* id);

  CompletionQueue& sent() { return sent_; }
  // Returns the number of frames.
  int deliver(Receiver& receiver);

  // Has the next completion make descriptor() readable. False if there is one already.
  bool arm();
  int descriptor() const { return channel_->fd; }

 private:
  static constexpr int kMostReceives = 40;

  int create_pair(rdma_cm_id* id, ibv_qp_cap& capacity);
  void post_receives(std::span<const uint64_t> buffers);

  const Device& device_;
  int receives_;
  Owned<ibv_comp_channel> channel_;
  CompletionQueue sent_;
  CompletionQueue received_;
  rdma::PinnedBuffer frames_;
  Owned<ibv_srq> receive_queue_;
};

// What the connections of a process run on.
struct Port {
  explicit Port(const NetworkSetup& setup)
      : process(setup.process), device(channel, setup.device, setup.job.index_on_host) {}

  uint64_t process;
  EventChannel channel;
  Device device;
  Queues queues{device};
};

}  // namespace farside::verbs
