// The data path: turns frames and RDMA operations into libfabric's calls, and completions into tallies.
#pragma once

#include <rdma/fi_rma.h>

#include <optional>
#include <vector>

#include "btl/ofi/port.hpp"
#include "btl/rdma/endpoint.hpp"

namespace farside::ofi {

class OfiEndpoint;

// The provider may use the context, and keep pointers to the vectors, until the call completes.
struct Posted : fi_context2, rdma::Piece {
  OfiEndpoint* endpoint = nullptr;  // Null for a receive, and while this is spare.
  iovec local{};
  void* descriptor = nullptr;
  fi_rma_iov remote{};
};

// What the endpoints of a btl share.
struct Resources {
  explicit Resources(const NetworkSetup& setup);

  Port port;
  bool is_tcp = network_of(port.info()) == Network::tcp;
  FrameLimits limits;
  rdma::QueuedEndpoint::Common common;
  std::vector<Posted> slots;
  std::vector<Posted*> spare_slots;
  Clock::time_point now;
};

struct RegionKey {
  uint64_t key;
  uint64_t base;  // What peers subtract from an address.
};
using OfiRegistration = rdma::KeyedRegistration<RegionKey>;

class OfiEndpoint final : public rdma::QueuedEndpoint {
 public:
  OfiEndpoint(Resources& resources, fi_addr_t peer, FrameLimits limits)
      : QueuedEndpoint(resources.common, limits), resources_(resources), peer_(peer) {}

  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override;

  void complete(Posted& posted);
  // On TCP, at intervals.
  void knock_if_stuck();

 private:
  void note_submitted() override;
  int post_waiting() override;
  ssize_t call_provider(const rdma::Operation& operation, Posted& posted);
  void note_refusal(ssize_t result);

  Resources& resources_;
  fi_addr_t peer_;
  size_t posted_count_ = 0;
  bool has_connected_ = false;
  bool has_completed_ = false;  // Anything, since the last knock_if_stuck().
  std::optional<Clock::time_point> refused_since_;
};

}  // namespace farside::ofi
