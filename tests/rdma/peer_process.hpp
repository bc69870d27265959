// A peer that can be stopped or killed. It runs this executable anew, since an open device does not survive fork.
#pragma once

#include <string_view>

#include "btl/verbs/contact.hpp"
#include "tests/rdma/fixture.hpp"

namespace farside::test {

class PeerProcess {
 public:
  static constexpr std::string_view kOption = "--serve";
  static constexpr size_t kExposedBytes = 256 * kKiB;

  // The peer's main. It sleeps on wake_descriptor() between turns, and ends with its parent.
  static int serve();

  PeerProcess();
  PeerProcess(const PeerProcess&) = delete;
  PeerProcess& operator=(const PeerProcess&) = delete;
  ~PeerProcess() { kill(); }

  NetworkEndpoint& endpoint_from(Node& node) const {
    return node.btl->endpoint(card_.contact.process, card_.contact.bytes());
  }
  std::unique_ptr<RemoteRegion> region_from(Node& node) const {
    return endpoint_from(node).open_region({card_.key.data(), card_.key_size});
  }
  RemoteAddress start() const { return RemoteAddress(card_.start); }

  // Both return once it has happened.
  void stop() const;
  void kill();

 private:
  struct Card {
    verbs::Contact contact;
    uint64_t start;
    size_t key_size;
    std::array<std::byte, Registration::kLongestKey> key;
  };

  File socket_;
  pid_t pid_ = 0;
  Card card_{};
};

}  // namespace farside::test
