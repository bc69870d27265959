// One end of a channel, whose frames go nowhere until the test delivers them.
#pragma once

#include <vector>

#include "builders.hpp"
#include "osc/message/channel.hpp"

namespace farside::test {

// Keeps the messages themselves, so that a borrowed payload is read only on delivery.
class FakeEndpoint final : public Endpoint {
 public:
  FakeEndpoint(FrameLimits limits, RemoteMemory* memory) : Endpoint(limits), memory_(memory) {}

  void send(MessagePtr message) override {
    if (message->size() > limits().largest) throw std::length_error("a frame is too long");
    if (!message->payload().empty() && message->head().size() > kLongestBorrowingHead) {
      throw std::length_error("the head of a borrowing frame is too long");
    }
    ++frames;
    copied_bytes += message->head().size();
    borrowed_bytes += message->payload().size();
    in_flight.push_back(std::move(message));
  }
  RemoteMemory* memory() override { return memory_; }

  std::vector<MessagePtr> in_flight;
  size_t frames = 0;
  size_t copied_bytes = 0;
  size_t borrowed_bytes = 0;

 private:
  RemoteMemory* memory_;
};

struct FakeRank final : Gate::Ranks {
  FakeRank(StateRegion& state, std::optional<AddressRange> memory, FrameLimits limits, RemoteMemory* peer = nullptr)
      : exposure(make_exposure(state, memory)), endpoint(limits, peer) {
    exposure.gate = &gate;
  }
  // Messages refer to the channel that sent them.
  ~FakeRank() { endpoint.in_flight.clear(); }

  // What a poll does besides delivering.
  void work_on_agenda() {
    for (Outbox* outbox : std::exchange(agenda.holding, {})) outbox->release_held();
    for (Parked* parked : agenda.parked) parked->resume();
    std::erase_if(agenda.parked, [](Parked* parked) { return parked->leaves_agenda(); });
  }
  StateRegion* state_of(int) override { return &exposure.state; }
  Link& link_to(int) override { return channel.link(); }

  Pairing pairing;
  Agenda agenda;
  Exposure exposure;
  FakeEndpoint endpoint;
  Gate gate{agenda, 1, *this, {.rank = 0, .size = 1, .all_share_memory = true, .has_nic_locks = false}};
  Channel channel{
      Link(agenda, endpoint, 1, 0), exposure, pairing, {RemoteAddress::of(&exposure.state), exposure.memory.start}};
};

}  // namespace farside::test
