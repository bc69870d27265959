// The passive side of connections. They need no attention once accepted: the device serves RDMA operations, and puts
// frames into the shared receive queue.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "btl/verbs/queues.hpp"

namespace farside::verbs {

class Acceptor final : private EventHandler {
 public:
  // Listens on each address of the device.
  explicit Acceptor(Port& port);

  const Contact& contact() const { return contact_; }
  // Call it after the frames that have arrived are delivered.
  void release_closed(Clock::time_point now);

 private:
  struct Accepted {
    Owned<rdma_cm_id> id;
    uint64_t origin;
  };
  struct Closed {
    Owned<rdma_cm_id> id;
    Clock::time_point since;
  };

  void handle(const ConnectionEvent& event) override;
  void answer(const ConnectionEvent& event);
  std::optional<Refusal::Reason> objection_to(const ConnectionRequest& request) const;
  void accept(const ConnectionEvent& event);
  void close(rdma_cm_id* id);

  Port& port_;
  Contact contact_;
  std::unordered_map<rdma_cm_id*, Accepted> accepted_;
  std::unordered_set<uint64_t> origins_;
  std::vector<Closed> closed_;
  std::vector<Owned<rdma_cm_id>> listeners_;
};

}  // namespace farside::verbs
