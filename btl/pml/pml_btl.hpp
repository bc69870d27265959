// The btl of last resort, over the host's own send and receive. It makes progress only inside MPI calls.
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
class Courier {
 public:
  struct Parcel;

  virtual ~Courier() = default;
  virtual Parcel* send(int rank, Bytes bytes) = 0;
  virtual Parcel* receive_from_any(std::span<std::byte> buffer) = 0;
  // The parcel's length once it is complete, which also frees it.
  virtual std::optional<size_t> test(Parcel* parcel) = 0;
  virtual void abandon(Parcel* parcel) = 0;
};

class PmlBtl final : public Btl {
 public:
  PmlBtl(Receiver& receiver, std::unique_ptr<Courier> courier);
  ~PmlBtl() override;

  Endpoint& endpoint(int rank);
  int poll() override;

 private:
  class RankEndpoint;
  struct Outgoing {
    int rank;
    MessagePtr message;
    Courier::Parcel* parcel = nullptr;
  };
  struct Incoming {
    std::unique_ptr<std::byte[]> buffer;
    Courier::Parcel* parcel;
  };

  void post_queued();

  Receiver& receiver_;
  std::unique_ptr<Courier> courier_;
  std::unordered_map<int, Ref<Endpoint>> endpoints_;
  std::deque<Outgoing> queued_;
  std::list<Outgoing> posted_;
  std::vector<Incoming> incoming_;
  size_t oldest_incoming_ = 0;
};

}  // namespace farside
