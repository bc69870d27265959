// The way to one peer's state and memory by RDMA, and what is under way there.
#pragma once

#include <algorithm>
#include <list>
#include <memory>

#include "osc/message/link.hpp"

namespace farside {

enum class Level : bool { local, remote };  // Of completion.

class RdmaLane final : public Parked {
 public:
  // An operation with a request has a tally of its own.
  struct WithRequest {
    RdmaTally tally{};
    Request* request = nullptr;
    bool is_issued = false;
  };

  RdmaLane(Agenda& agenda, uint64_t token, NetworkEndpoint& its_endpoint)
      : Parked(agenda, token), endpoint(its_endpoint) {}

  bool has_outstanding(Level level) const {
    const auto has = [&](const RdmaTally& of) { return (level == Level::remote ? of.pending : of.borrowing) > 0; };
    return has(tally) ||
           std::any_of(requests.begin(), requests.end(), [&](const WithRequest& one) { return has(one.tally); });
  }
  void complete_later(WithRequest& issued, Request* request) {
    issued = {issued.tally, request, true};
    park();
  }

  int resume() override {
    for (WithRequest& one : requests) {
      if (one.request && one.tally.borrowing == 0)
        agenda().finished.push_back({std::exchange(one.request, nullptr), false, !endpoint.failure().empty()});
    }
    return static_cast<int>(requests.remove_if(
        [](const WithRequest& one) { return one.is_issued && !one.request && one.tally.pending == 0; }));
  }
  bool is_parked() const override { return !requests.empty(); }
  bool needs_polling() const override { return false; }

  NetworkEndpoint& endpoint;
  // Null if there is no RDMA to the peer, or no key.
  std::unique_ptr<RemoteRegion> state;
  std::unique_ptr<RemoteRegion> memory;
  RdmaTally tally;
  std::list<WithRequest> requests;
  uint64_t fences_seen = 0;
  uint64_t lock_word = 0;  // As last seen.
};

}  // namespace farside
