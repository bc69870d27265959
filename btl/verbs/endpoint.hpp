// The data path: turns frames and RDMA operations into work requests, and completions into tallies.
#pragma once

#include <deque>
#include <vector>

#include "btl/rdma/registration_cache.hpp"
#include "btl/verbs/dialer.hpp"

namespace farside::verbs {

class VerbsEndpoint;

// What the endpoints of a btl share.
struct Resources {
  explicit Resources(const NetworkSetup& setup);

  uint64_t process;
  EventChannel channel;
  Device device;
  Queues queues{device};
  rdma::BouncePool bounce{device, kFrameLimits.largest};
  rdma::RegistrationCache cache;
  RdmaCounters counters;

  // Room in the completion queue. Every request takes an entry, since a failure completes unsignalled ones too.
  size_t credits = queues.sent().get()->cqe;
  // Those of failed connections, which are free once the queue has been drained.
  size_t stranded_credits = 0;

  // The endpoints that the next poll advances.
  std::vector<VerbsEndpoint*> backlog;
  // Whether that poll has work that no completion will announce.
  bool needs_poll = false;
};

// A frame or an RDMA operation, as far as it is not posted yet.
struct Operation {
  ibv_wr_opcode opcode;
  std::span<std::byte> local{};
  uint64_t remote = 0;
  uint32_t remote_key = 0;
  RdmaTally* tally = nullptr;
  uint64_t compare_or_add = 0;
  uint64_t swap = 0;
  MessagePtr message{};
  std::optional<Ref<rdma::PinnedMemory>> pinned{};  // Empty until it is tried, null if that failed.
};

class VerbsEndpoint final : public NetworkEndpoint {
 public:
  VerbsEndpoint(Resources& resources, const Contact& peer);
  ~VerbsEndpoint() override { dialer_.hang_up(); }

  void send(MessagePtr message) override;
  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override;

  void submit(Operation operation);
  // For the endpoints taken off the backlog. Returns the number of events.
  int advance();
  static void complete(const ibv_wc& completion);
  void check_deadline(Clock::time_point now) { dialer_.check_deadline(now); }

 private:
  // What a work request holds until it completes. Only the last of an operation has its tally.
  struct Posted {
    MessagePtr message;
    rdma::BouncePool::Buffer bounce;
    std::span<std::byte> copy_back;
    Ref<rdma::PinnedMemory> pinned;
    RdmaTally* tally = nullptr;
    bool borrows = false;
    bool is_signalled = false;
  };

  void enter_backlog();
  int post_waiting();
  int post_chain();
  bool stage(Operation& operation, ibv_send_wr& request, ibv_sge& piece, Posted& posted);
  void retire_chain();
  void drop_everything();

  Resources& resources_;
  Dialer dialer_;
  rdma::BouncePool::Share bounce_share_{};
  std::deque<Operation> waiting_;
  std::deque<Posted> posted_;
  bool is_in_backlog_ = false;
};

}  // namespace farside::verbs
