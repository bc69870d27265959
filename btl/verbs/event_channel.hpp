// The events of librdmacm, and who gets them.
#pragma once

#include <array>
#include <cstring>
#include <optional>

#include "btl/verbs/contact.hpp"
#include "btl/verbs/library.hpp"

namespace farside::verbs {

// As the count of retries when the receiver is not ready.
constexpr uint8_t kRetryForever = 7;

// A copy, because destroying an id blocks until all its events are acknowledged.
struct ConnectionEvent {
  rdma_cm_id* id;
  rdma_cm_event_type type;
  int status;
  uint8_t reads_wanted;  // How many reads and atomics the peer would have outstanding.
  std::array<std::byte, sizeof(Refusal)> private_data;

  // Empty if the peer speaks another protocol.
  template <class Content>
  std::optional<Content> content() const {
    static_assert(sizeof(Content) <= sizeof private_data);
    Content value{};
    std::memcpy(&value, private_data.data(), sizeof value);
    return value.protocol == kProtocol ? std::optional(value) : std::nullopt;
  }
};

class EventHandler {
 public:
  virtual void handle(const ConnectionEvent& event) = 0;

 protected:
  ~EventHandler() = default;
};

class EventChannel {
 public:
  // Throws if there is no RDMA device.
  EventChannel();

  // The handler of a listener also gets the events of the connections that come through it.
  Owned<rdma_cm_id> make_id(EventHandler* handler);
  // Hands out the events that wait, and returns their number. Makes a system call.
  int dispatch();
  int descriptor() const { return channel_->fd; }

 private:
  Owned<rdma_event_channel> channel_;
};

}  // namespace farside::verbs
