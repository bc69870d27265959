#include "btl/verbs/event_channel.hpp"

#include <algorithm>

#include "btl/rdma/nic.hpp"

namespace farside::verbs {
namespace {

Owned<rdma_event_channel> open_channel() {
  int devices = 0;
  if (ibv_device** list = rdma::host_has_verbs_device() ? library().ibv_get_device_list(&devices) : nullptr)
    library().ibv_free_device_list(list);
  if (devices == 0) fail(Fault::other, "there is no RDMA device");
  return own(library().rdma_create_event_channel(), "open the connection manager (kernel module rdma_ucm)");
}

ConnectionEvent copy_of(const rdma_cm_event& event) {
  const rdma_conn_param& peer = event.param.conn;
  ConnectionEvent copy{event.id, event.event, event.status, peer.responder_resources, {}};
  if (peer.private_data) {
    std::memcpy(copy.private_data.data(), peer.private_data,
                std::min<size_t>(peer.private_data_len, copy.private_data.size()));
  }
  return copy;
}

}  // namespace

EventChannel::EventChannel() : channel_(open_channel()) { make_nonblocking(descriptor()); }

Owned<rdma_cm_id> EventChannel::make_id(EventHandler* handler) {
  rdma_cm_id* id = nullptr;
  check_call(library().rdma_create_id(channel_.get(), &id, handler, RDMA_PS_TCP), "create a connection");
  return Owned<rdma_cm_id>(id);
}

int EventChannel::dispatch() {
  int events = 0;
  for (rdma_cm_event* next = nullptr; library().rdma_get_cm_event(channel_.get(), &next) == 0; ++events) {
    const ConnectionEvent event = copy_of(*next);
    library().rdma_ack_cm_event(next);
    if (event.id->context) static_cast<EventHandler*>(event.id->context)->handle(event);
  }
  return events;
}

}  // namespace farside::verbs
