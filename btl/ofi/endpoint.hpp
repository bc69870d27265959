// The data path: turns frames and RDMA operations into libfabric's calls, and completions into tallies.
#pragma once

#include <rdma/fi_rma.h>

#include <deque>
#include <optional>
#include <vector>

#include "btl/ofi/port.hpp"
#include "btl/rdma/registration_cache.hpp"

namespace farside::ofi {

class OfiEndpoint;

// What a call holds until it completes. The provider may use the context, and keep pointers to the vectors.
struct Posted : fi_context2 {
  OfiEndpoint* endpoint = nullptr;  // Null for a receive, and while this is spare.
  iovec local{};
  void* descriptor = nullptr;
  fi_rma_iov remote{};

  MessagePtr message;
  rdma::BouncePool::Buffer bounce;
  std::span<std::byte> copy_back;
  Ref<rdma::PinnedMemory> pinned;
  RdmaTally* tally = nullptr;
  bool borrows = false;
};

// What the endpoints of a btl share.
struct Resources {
  explicit Resources(const NetworkSetup& setup);

  Port port;
  bool is_tcp = network_of(port.info()) == Network::tcp;
  FrameLimits limits;
  rdma::BouncePool bounce{port, limits.largest};
  rdma::RegistrationCache cache;
  RdmaCounters counters;
  std::vector<Posted> slots;
  std::vector<Posted*> spare_slots;
  // The endpoints that the next poll advances.
  std::vector<OfiEndpoint*> backlog;
  Clock::time_point now;
};

// A Registration's key.
struct RegionKey {
  uint64_t key;
  uint64_t base;  // What peers subtract from an address.
};

// A frame or an RDMA operation, as far as it is not posted yet.
struct Operation {
  enum class Kind : uint8_t { send, write, read };

  Kind kind;
  MessagePtr message{};
  std::span<std::byte> local{};
  uint64_t remote = 0;
  uint64_t remote_key = 0;
  RdmaTally* tally = nullptr;
  bool has_tried_pinning = false;
  Ref<rdma::PinnedMemory> pinned{};
};

class OfiEndpoint final : public NetworkEndpoint {
 public:
  OfiEndpoint(Resources& resources, fi_addr_t peer, FrameLimits limits)
      : NetworkEndpoint(limits), resources_(resources), peer_(peer) {}

  void send(MessagePtr message) override;
  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override;

  void submit(Operation operation);
  // For the endpoints taken off the backlog. Returns the number of events.
  int advance();
  void complete(Posted& posted);
  // On TCP, at intervals.
  void knock_if_stuck();

 private:
  int post_waiting();
  bool post_piece(Operation& operation);
  bool stage(Operation& operation, Posted& posted);
  ssize_t call_provider(Operation::Kind kind, Posted& posted);
  void note_refusal(ssize_t result);

  Resources& resources_;
  fi_addr_t peer_;
  rdma::BouncePool::Share bounce_share_{};
  std::deque<Operation> waiting_;
  size_t posted_count_ = 0;
  bool is_in_backlog_ = false;
  bool has_connected_ = false;
  bool has_completed_ = false;  // Anything, since the last knock_if_stuck().
  std::optional<Clock::time_point> refused_since_;
};

}  // namespace farside::ofi
