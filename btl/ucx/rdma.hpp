// RDMA through UCX. It has a context of its own, confined to RDMA transports: a context with UCP_FEATURE_RMA emulates
// puts and gets on its other links, with no bounds check.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "btl/network.hpp"
#include "btl/ucx/worker.hpp"

namespace farside {

class UcxRdma {
 public:
  // Throws if no port is up, or the device lacks reliable connections.
  UcxRdma(RdmaCounters& counters, const UcxSettings& settings, JobShape job);

  const UcxWorker& worker() const { return worker_; }
  Ref<Registration> expose(AddressRange memory) const;
  // Null if the key is of no use on this connection.
  std::unique_ptr<RemoteRegion> open_region(UcxConnection& connection, Bytes key);
  int poll();
  Btl::Rest prepare_to_sleep() const;

 private:
  class Region;
  struct Completion;
  struct Transfer : RdmaOperation {
    UcxConnection* connection;
    std::shared_ptr<ucp_rkey> key;
  };
  // Writes that are complete only here. One flush confirms them all.
  struct Unconfirmed {
    UcxConnection* connection;
    RdmaTally* tally;
    uint32_t writes;
  };

  void submit(const Transfer& transfer);
  void start(const Transfer& transfer, UcxMapping mapping);
  int start_pieces();

  RdmaCounters& counters_;
  UcxWorker worker_;
  std::vector<Unconfirmed> unconfirmed_;
  // What is left of the transfers whose buffers cannot be registered. They go in pieces that UCX copies.
  std::deque<Transfer> unregistered_;
};

}  // namespace farside
