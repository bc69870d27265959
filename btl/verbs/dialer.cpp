#include "btl/verbs/dialer.hpp"

#include <algorithm>

#include "btl/verbs/diagnostics.hpp"

namespace farside::verbs {
namespace {

constexpr int kResolveMilliseconds = 5'000;
// ARP and the subnet manager drop queries when a whole job asks at once.
constexpr int kMostResolveRetries = 2;
constexpr int kMostReadsOutstanding = 16;
constexpr uint8_t kMostTransportRetries = 7;

}  // namespace

void Dialer::start() {
  const auto closeness = [&](const SocketAddress& to) {
    return port_.device.interface_closest_to(to).subnet.address.closeness(to.ip());
  };
  std::stable_sort(peer_.listeners.begin(), peer_.listeners.begin() + peer_.listener_count,
                   [&](const SocketAddress& a, const SocketAddress& b) { return closeness(a) > closeness(b); });
  state_ = State::connecting;
  resolve_address();
}

void Dialer::resolve_address() {
  step_began_ = Clock::now();
  try {
    id_ = port_.channel.make_id(this);
  } catch (const Error& error) {
    return abandon_address(error.what());
  }
  // Naming the source keeps the connection on the device that holds the registrations.
  SocketAddress source = SocketAddress::at(port_.device.interface_closest_to(address()).subnet.address);
  if (source.any.sa_family != address().any.sa_family) return abandon_address(explain_unresolved(EAFNOSUPPORT));
  if (library().rdma_resolve_addr(id_.get(), &source.any, &address().any, kResolveMilliseconds) != 0)
    abandon_address(explain_unresolved(errno));
}

void Dialer::handle(const ConnectionEvent& event) {
  if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) return;
  if (state_ == State::connected) return lose(explain_event(event, peer_.process, address()));
  if (state_ != State::connecting) return;
  if (is_worth_retrying(event)) return resolve_address();
  step_began_ = Clock::now();
  try {
    take_next_step(event);
  } catch (const Error& error) {
    abandon_address(error.what());
  }
}

bool Dialer::is_worth_retrying(const ConnectionEvent& event) {
  const bool is_unresolved = event.type == RDMA_CM_EVENT_ADDR_ERROR || event.type == RDMA_CM_EVENT_ROUTE_ERROR;
  if (!is_unresolved || retries_ == kMostResolveRetries) return false;
  ++retries_;
  trace_connection("tries again to reach ", describe_path(), ": ", explain_event(event, peer_.process, address()));
  return true;
}

void Dialer::take_next_step(const ConnectionEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (id_->verbs != port_.device.context()) fail(Fault::other, explain_unresolved(ENODEV));
      if (library().rdma_resolve_route(id_.get(), kResolveMilliseconds) != 0)
        fail(Fault::other, explain_unresolved(errno));
      return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return request_connection();
    case RDMA_CM_EVENT_ESTABLISHED:
      trace_connection("connected to ", describe_path());
      return settle(State::connected);
    default:
      fail(Fault::other, explain_event(event, peer_.process, address()));
  }
}

void Dialer::request_connection() {
  limits_ = port_.queues.equip_sender(id_.get());
  const ConnectionRequest request{kProtocol, port_.process, peer_.process, peer_.token};
  rdma_conn_param parameters{};
  parameters.private_data = &request;
  parameters.private_data_len = sizeof request;
  // The acceptor lowers this to its own limit, and the device holds back reads and atomics beyond it.
  parameters.initiator_depth = std::min(kMostReadsOutstanding, port_.device.limits().max_qp_init_rd_atom);
  parameters.retry_count = kMostTransportRetries;
  parameters.rnr_retry_count = kRetryForever;
  check_call(library().rdma_connect(id_.get(), &parameters), "request a connection");
}

void Dialer::check_deadline(Clock::time_point now) {
  if (state_ == State::connecting && now - step_began_ > kPatience) abandon_address(explain_timeout());
}

void Dialer::abandon_address(const std::string& reason) {
  hang_up();
  const std::string sentence = text("cannot connect to ", describe_path(), ": ", reason);
  trace_connection(sentence);
  failure_ += (failure_.empty() ? "" : "; ") + sentence;
  if (attempt_ + 1 == peer_.listener_count) return settle(State::failed);
  ++attempt_;
  retries_ = 0;
  resolve_address();
}

void Dialer::lose(const std::string& reason) {
  if (state_ != State::connected) return;
  failure_ = text("lost the connection to ", describe_path(), ": ", reason);
  settle(State::failed);
}

void Dialer::give_up(std::string reason) {
  if (std::exchange(state_, State::failed) != State::failed) failure_ = std::move(reason);
}

void Dialer::settle(State outcome) {
  state_ = outcome;
  on_outcome_();
}

std::string Dialer::describe_path() {
  return text(name_peer(peer_.process, address()), " from ",
              port_.device.describe(port_.device.interface_closest_to(address())));
}

}  // namespace farside::verbs
