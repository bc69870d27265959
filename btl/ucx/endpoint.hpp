// The way to one process through UCX: active messages, and an RDMA lane if there is one.
#pragma once

#include <optional>
#include <vector>

#include "btl/ucx/rdma.hpp"
#include "btl/ucx/worker.hpp"

namespace farside {

constexpr FrameLimits kUcxLimits{.largest = kUcxSegment - kKiB, .batch = 32 * kKiB};

constexpr unsigned kFrameHandler = 0;

// A btl's address. The two workers' addresses follow it; a process without RDMA has only the first.
struct UcxAddressLengths {
  uint32_t messages;
  uint32_t rdma;
};

class UcxEndpoint final : public NetworkEndpoint {
 public:
  // What the endpoints of a btl share.
  struct Common {
    std::string device;
    RdmaCounters counters{};
    std::unique_ptr<UcxRdma> rdma{};  // May be null.
    bool has_broken_endpoint = false;
  };

  UcxEndpoint(Common& common, uint64_t process, Bytes address);

  // Throws if no transport reaches the peer.
  void connect(const UcxWorker& worker);
  // Outside a delivery, for an endpoint that has broken down.
  void close();
  void await_closed();

  void send(MessagePtr message) override;
  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override;

 private:
  void open(std::optional<UcxConnection>& lane, const UcxWorker& worker, Bytes address, const char* purpose);
  void note(ucs_status_t status);

  Common& common_;
  uint64_t process_;
  // The addresses are kept until they are used.
  std::vector<std::byte> message_address_;
  std::vector<std::byte> rdma_address_;
  std::vector<MessagePtr> early_;
  std::optional<UcxConnection> messages_;
  std::optional<UcxConnection> rdma_lane_;
};

}  // namespace farside
