// The data path: turns frames and RDMA operations into work requests, and completions into tallies.
#pragma once

#include <deque>

#include "btl/rdma/endpoint.hpp"
#include "btl/verbs/dialer.hpp"

namespace farside::verbs {

using VerbsRegistration = rdma::KeyedRegistration<uint32_t>;

// What the endpoints of a btl share.
struct Resources : Port {
  explicit Resources(const NetworkSetup& setup)
      : Port(setup), common{{device, kFrameLimits.largest}, {device, setup.watch_unmaps}} {}

  rdma::QueuedEndpoint::Common common;
  // Room in the completion queue. Every request takes an entry, since a failure completes unsignalled ones too.
  size_t credits = queues.sent().get()->cqe;
  // Those of failed connections, which are free once the queue has been drained.
  size_t stranded_credits = 0;
  // Whether the next poll has work that no completion will announce.
  bool needs_poll = false;
};

class VerbsEndpoint final : public rdma::QueuedEndpoint {
 public:
  VerbsEndpoint(Resources& resources, const Contact& peer);
  ~VerbsEndpoint() override { dialer_.hang_up(); }

  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override {
    return make_region(VerbsRegistration::parse(key, "verbs"), 0, true);
  }

  static void complete(const ibv_wc& completion);
  void check_deadline(Clock::time_point now) { dialer_.check_deadline(now); }

 private:
  struct Posted : rdma::Piece {
    bool is_signalled = false;
  };

  void note_submitted() override;
  int post_waiting() override;
  int post_chain();
  void drop_everything();

  Resources& resources_;
  Dialer dialer_;
  std::deque<Posted> posted_;
};

}  // namespace farside::verbs
