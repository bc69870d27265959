#include "btl/verbs/device.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>

#include "common/error.hpp"

namespace farside::verbs {
namespace {

struct Candidate {
  Interface interface;
  ibv_context* context;
  ibv_port_attr port;
};

// A link-local address means nothing to a peer without the peer's own scope.
bool peers_can_reach(const ifaddrs& entry) {
  if (!entry.ifa_addr || (entry.ifa_flags & IFF_UP) == 0 || (entry.ifa_flags & IFF_LOOPBACK) != 0) return false;
  if (entry.ifa_addr->sa_family != AF_INET6) return entry.ifa_addr->sa_family == AF_INET;
  const SocketAddress address = SocketAddress::of(*entry.ifa_addr);
  return !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr);
}

// Binding to an address is the way to learn which device, if any, serves it.
std::optional<Candidate> probe(EventChannel& channel, Interface interface) {
  const Owned<rdma_cm_id> id = channel.make_id(nullptr);
  if (library().rdma_bind_addr(id.get(), &interface.address.any) != 0 || !id->verbs) return {};
  // On iWARP a write completes before it arrives, and a busy receiver breaks the connection.
  if (id->verbs->device->transport_type != IBV_TRANSPORT_IB) return {};
  ibv_port_attr port{};
  if (library().ibv_query_port(id->verbs, id->port_num, reinterpret_cast<_compat_ibv_port_attr*>(&port)) != 0)
    return {};
  if (port.state != IBV_PORT_ACTIVE) return {};
  return Candidate{std::move(interface), id->verbs, port};
}

std::vector<Candidate> find_candidates(EventChannel& channel) {
  ifaddrs* first = nullptr;
  check_call(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  std::vector<Candidate> candidates;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!peers_can_reach(*entry)) continue;
    if (auto candidate = probe(channel, {entry->ifa_name, SocketAddress::of(*entry->ifa_addr)}))
      candidates.push_back(std::move(*candidate));
  }
  return candidates;
}

}  // namespace

Device::Device(EventChannel& channel) {
  const std::vector<Candidate> candidates = find_candidates(channel);
  if (candidates.empty()) fail(Fault::other, "no active InfiniBand or RoCE device has an IP address");
  context_ = std::max_element(candidates.begin(), candidates.end(), [](const Candidate& a, const Candidate& b) {
               return a.port.active_speed < b.port.active_speed;
             })->context;
  for (const Candidate& candidate : candidates) {
    if (candidate.context != context_ || interfaces_.size() == Contact::kMostListeners) continue;
    interfaces_.push_back(candidate.interface);
    longest_message_ = std::min<size_t>(longest_message_, candidate.port.max_msg_sz);
  }
  check(library().ibv_query_device(context_, &limits_), "query the device");
  if (limits_.max_srq == 0) fail(Fault::other, context_->device->name, " has no shared receive queues");
  domain_ = own(library().ibv_alloc_pd(context_), "create a protection domain");
}

const Interface& Device::interface_closest_to(const SocketAddress& address) const {
  return *std::max_element(interfaces_.begin(), interfaces_.end(), [&](const Interface& a, const Interface& b) {
    return a.address.closeness(address) < b.address.closeness(address);
  });
}

std::string Device::describe(const Interface& interface) const {
  return text("interface ", interface.name, ", address ", interface.address.host(), ", device ",
              context_->device->name);
}

}  // namespace farside::verbs
