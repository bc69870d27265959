// The btl of last resort, over Open MPI's own send and receive. It makes progress only inside MPI calls.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "btl/btl.hpp"

namespace farside {

// Nonblocking point-to-point calls on a private communicator.
class PointToPoint {
 public:
  struct Handle;

  virtual ~PointToPoint() = default;
  virtual Handle* send(int rank, Bytes bytes) = 0;
  virtual Handle* receive_from_any(std::span<std::byte> buffer) = 0;
  // The handle's length once it is complete, which also frees it.
  virtual std::optional<size_t> test(Handle* handle) = 0;
  virtual void abandon(Handle* handle) = 0;
};

class PmlBtl final : public Btl {
 public:
  PmlBtl(Receiver& receiver, std::unique_ptr<PointToPoint> point_to_point);
  ~PmlBtl() override;

  Endpoint& endpoint(int rank);
  int poll() override;

 private:
  class RankEndpoint;
  struct Outgoing {
    int rank;
    MessagePtr message;
    PointToPoint::Handle* handle = nullptr;
  };
  struct Incoming {
    std::unique_ptr<std::byte[]> buffer;
    PointToPoint::Handle* handle;
  };

  void post_queued();

  Receiver& receiver_;
  std::unique_ptr<PointToPoint> point_to_point_;
  std::unordered_map<int, Ref<Endpoint>> endpoints_;
  std::deque<Outgoing> queued_;
  std::list<Outgoing> posted_;
  std::vector<Incoming> incoming_;
  size_t oldest_incoming_ = 0;
};

}  // namespace farside
