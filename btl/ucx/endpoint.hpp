// The way to one process through UCX: active messages, an RDMA lane if there is one, and a TCP lane if that pays.
#pragma once

#include <optional>
#include <vector>

#include "btl/tcp/lanes.hpp"
#include "btl/ucx/rdma.hpp"
#include "btl/ucx/worker.hpp"

namespace farside {

// A frame fits one TCP segment of UCX, so it leaves from the user's buffer and is executed where it is received.
constexpr size_t kUcxSegment = 258 * kKiB;
constexpr FrameLimits kUcxLimits{.largest = kUcxSegment - kKiB, .batch = 32 * kKiB};

enum UcxHandler : uint8_t { kFrameHandler, kOfferHandler };

// A btl's address. The two workers' addresses follow it; a process without RDMA has only the first.
struct UcxAddressLengths {
  uint32_t messages;
  uint32_t rdma;
};

struct UcxOffer {
  uint64_t process;  // Random, and known only to the job.
  LaneOffer lane;
};

class UcxEndpoint final : public NetworkEndpoint, private TcpLane::Owner {
 public:
  // What the endpoints of a btl share.
  struct Common {
    uint64_t own_process;
    RdmaCounters& counters;
    UcxRdma* rdma;        // May be null.
    TcpLanes* tcp_lanes;  // Likewise.
  };

  UcxEndpoint(const Common& common, uint64_t process, Bytes address);

  // Throws if no transport reaches the peer.
  void connect(const UcxWorker& worker);
  void on_offer(const LaneOffer& offer) noexcept;

  void send(MessagePtr message) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes key) override;

 private:
  void offer_tcp_lane();
  void on_lane_open() override;
  void on_lane_failure(const std::string& reason) override { break_down(reason); }
  void send_by_ucx(MessagePtr message);
  void note(ucs_status_t status);
  void trace_connection(const char* purpose, const std::string& way) const;

  Common common_;
  uint64_t process_;
  // The addresses are kept until they are used.
  std::vector<std::byte> message_address_;
  std::vector<std::byte> rdma_address_;
  std::vector<MessagePtr> early_;
  uint64_t frames_by_ucx_ = 0;
  TcpLane* tcp_lane_ = nullptr;
  UcxOffer offer_{};  // UCX reads it until it has left.
  std::optional<UcxConnection> messages_;
  std::optional<UcxConnection> rdma_lane_;
};

}  // namespace farside
