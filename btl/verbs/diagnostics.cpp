#include "btl/verbs/diagnostics.hpp"

#include <algorithm>

namespace farside::verbs {
namespace {

std::string explain_rejection(const ConnectionEvent& event, uint64_t process, const SocketAddress& address) {
  switch (event.status) {
    case kRejectedOnTimeout:
      return "timed out: the peer gave up waiting for this process";
    case kRejectedWithoutListener:
      return text("no listener at port ", address.port());
    case kRejectedAsStale:
      return "rejected as stale or duplicate: the peer's host still knows an earlier connection of this queue pair";
    case kRejectedByPeer:
      if (const std::optional<Refusal> refusal = event.content<Refusal>()) return explain_refusal(*refusal, process);
      return text("no listener at port ", address.port(), ": it has just closed, or belongs to another program");
    default:
      return text("rejected by the connection manager with reason ", event.status);
  }
}

}  // namespace

std::string name_process(uint64_t process) { return text("process 0x", std::hex, process); }

std::string name_peer(uint64_t process, const SocketAddress& address) {
  return text(name_process(process), " at ", address.ip().written(), " port ", address.port());
}

std::string explain_unresolved(int error) { return "the address does not resolve: " + explain_errno(error); }

std::string explain_timeout() { return "timed out: the peer does not answer"; }

std::string explain_refusal(const Refusal& refusal, uint64_t process_asked_for) {
  const std::string detail(refusal.detail.begin(), std::find(refusal.detail.begin(), refusal.detail.end(), '\0'));
  switch (refusal.reason) {
    case Refusal::Reason::wrong_destination:
      return text("rejected as the wrong destination: asked for ", name_process(process_asked_for),
                  ", but the listener is ", name_process(refusal.listener), " (", detail, ")");
    case Refusal::Reason::wrong_token:
      return "rejected for a wrong token";
    case Refusal::Reason::duplicate:
      return "rejected as stale or duplicate: the listener already has a connection from this identity";
    case Refusal::Reason::no_resources:
      return "rejected for lack of resources: " + detail;
  }
  return "rejected for an unknown reason";
}

std::string explain_event(const ConnectionEvent& event, uint64_t process, const SocketAddress& address) {
  // The kernel gives a negative errno. librdmacm gives -1 for failures of its own.
  const int error = event.status < -1 ? -event.status : EIO;
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_ERROR:
      return explain_unresolved(error);
    case RDMA_CM_EVENT_ROUTE_ERROR:
      return explain_unresolved(error) + " (no path through the fabric)";
    case RDMA_CM_EVENT_REJECTED:
      return explain_rejection(event, process, address);
    case RDMA_CM_EVENT_UNREACHABLE:
      return error == ETIMEDOUT ? explain_timeout() : "the peer is unreachable: " + explain_errno(error);
    case RDMA_CM_EVENT_DISCONNECTED:
      return "the peer has closed the connection or ended";
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return "the RDMA device was removed";
    default:
      return "the connection cannot be set up: " + explain_errno(error);
  }
}

std::string explain_completion(ibv_wc_status status) {
  const char* name = library().ibv_wc_status_str(status);
  if (status == IBV_WC_RETRY_EXC_ERR) return text(explain_timeout(), " (", name, ")");
  if (status == IBV_WC_REM_ACCESS_ERR) return text("the peer has not exposed that memory (", name, ")");
  return text("an operation failed: ", name);
}

}  // namespace farside::verbs
