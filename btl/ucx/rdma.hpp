// RDMA through UCX. It has a context of its own, confined to RDMA transports: a context with UCP_FEATURE_RMA emulates
// puts and gets on its other links, with no bounds check.
#pragma once

#include <memory>
#include <vector>

#include "btl/network.hpp"
#include "btl/ucx/worker.hpp"

namespace farside {

class UcxRdma {
 public:
  // Null on a machine without an RDMA device that UCX may use.
  static std::unique_ptr<UcxRdma> open(RdmaCounters& counters);

  const UcxWorker& worker() const { return worker_; }
  Ref<Registration> expose(AddressRange memory) const;
  // Null if the key is of no use on this connection.
  std::unique_ptr<RemoteRegion> open_region(const UcxConnection& connection, Bytes key);
  int poll();

 private:
  class Region;
  // Writes that are complete only here. One flush confirms them all.
  struct Unconfirmed {
    const UcxConnection* connection;
    RdmaTally* tally;
    uint32_t writes;
  };

  explicit UcxRdma(RdmaCounters& counters);

  RdmaCounters& counters_;
  UcxWorker worker_;
  std::vector<Unconfirmed> unconfirmed_;
};

}  // namespace farside
