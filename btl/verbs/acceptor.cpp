#include "btl/verbs/acceptor.hpp"

#include <algorithm>

#include "btl/verbs/diagnostics.hpp"

namespace farside::verbs {
namespace {

constexpr int kBacklog = 1024;
// The code for 0.64 ms: how long a sender pauses when no receive is posted. librdmacm leaves it at 655 ms.
constexpr uint8_t kNotReadyPause = 12;
// Destroying a queue pair discards its completions, and with them frames and receive buffers.
constexpr std::chrono::seconds kTimeToFlush{1};

// Takes the same time wherever they differ.
bool tokens_match(const Token& a, const Token& b) { return ((a[0] ^ b[0]) | (a[1] ^ b[1])) == 0; }

}  // namespace

Acceptor::Acceptor(Port& port) : port_(port), contact_{port.process, {}, 0, {}} {
  check_call(getentropy(contact_.token.data(), sizeof contact_.token), "get random bytes");
  for (const Interface& interface : port.device.interfaces()) {
    SocketAddress address = SocketAddress::at(interface.subnet.address);
    rdma_cm_id* id = listeners_.emplace_back(port.channel.make_id(this)).get();
    check_call(library().rdma_bind_addr(id, &address.any), "bind to the device's address");
    check_call(library().rdma_listen(id, kBacklog), "listen");
    const SocketAddress bound = SocketAddress::of(*rdma_get_local_addr(id));
    contact_.listeners[contact_.listener_count++] = bound;
    trace_connection(name_process(port.process), " listens at port ", bound.port(), " on ",
                     port.device.describe(interface));
  }
}

void Acceptor::handle(const ConnectionEvent& event) {
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    answer(event);
  } else if (event.type != RDMA_CM_EVENT_ESTABLISHED && event.type != RDMA_CM_EVENT_ADDR_CHANGE) {
    close(event.id);
  }
}

void Acceptor::answer(const ConnectionEvent& event) {
  Owned<rdma_cm_id> id(event.id);
  const ConnectionRequest request = event.content<ConnectionRequest>().value_or(
      ConnectionRequest{.protocol = 0, .origin = 0, .destination = contact_.process, .token = {}});
  const std::string peer = name_peer(request.origin, SocketAddress::of(*rdma_get_peer_addr(event.id)));
  const std::string place =
      port_.device.describe(port_.device.interface_closest_to(SocketAddress::of(*rdma_get_local_addr(event.id))));
  const auto refuse = [&](Refusal::Reason reason, const std::string& detail) {
    Refusal refusal{kProtocol, reason, contact_.process, {}};
    detail.copy(refusal.detail.data(), refusal.detail.size());
    library().rdma_reject(event.id, &refusal, sizeof refusal);
    trace_connection("request from ", peer, " on ", place, ": ", explain_refusal(refusal, request.destination));
  };

  if (const std::optional<Refusal::Reason> objection = objection_to(request)) return refuse(*objection, place);
  try {
    accept(event);
  } catch (const Error& error) {
    return refuse(Refusal::Reason::no_resources, error.what());
  }
  origins_.insert(request.origin);
  accepted_.emplace(event.id, Accepted{std::move(id), request.origin});
  trace_connection("accepted ", peer, " on ", place);
}

// The destination comes first: a request that went astray has the wrong token too, which would explain less.
std::optional<Refusal::Reason> Acceptor::objection_to(const ConnectionRequest& request) const {
  if (request.destination != contact_.process) return Refusal::Reason::wrong_destination;
  if (!tokens_match(request.token, contact_.token)) return Refusal::Reason::wrong_token;
  if (origins_.contains(request.origin)) return Refusal::Reason::duplicate;
  return {};
}

void Acceptor::accept(const ConnectionEvent& event) {
  port_.queues.equip_receiver(event.id);
  rdma_conn_param parameters{};
  parameters.responder_resources = std::min<int>(event.reads_wanted, port_.device.limits().max_qp_rd_atom);
  parameters.rnr_retry_count = kRetryForever;
  check_call(library().rdma_accept(event.id, &parameters), "accept a connection");

  ibv_qp_attr attributes{};
  attributes.min_rnr_timer = kNotReadyPause;
  // A device that refuses this is only slower after a burst.
  library().ibv_modify_qp(event.id->qp, &attributes, IBV_QP_MIN_RNR_TIMER);
}

void Acceptor::close(rdma_cm_id* id) {
  const auto found = accepted_.find(id);
  if (found == accepted_.end()) return;
  library().rdma_disconnect(id);
  origins_.erase(found->second.origin);
  closed_.push_back({std::move(found->second.id), Clock::now()});
  accepted_.erase(found);
}

void Acceptor::release_closed(Clock::time_point now) {
  std::erase_if(closed_, [&](const Closed& closed) { return now - closed.since > kTimeToFlush; });
}

}  // namespace farside::verbs
