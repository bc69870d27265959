#include "btl/verbs/device.hpp"

#include <algorithm>
#include <bit>

#include "btl/rdma/nic.hpp"
#include "common/error.hpp"

namespace farside::verbs {
namespace {

struct Candidate {
  Interface interface;
  ibv_context* context;
  ibv_port_attr port;
  std::string port_name;
};

class Region final : public rdma::PinnedMemory {
 public:
  Region(const char* name, AddressRange memory, Owned<ibv_mr> region)
      : PinnedMemory(name, memory, region->lkey, region->rkey), region_(std::move(region)) {}

 private:
  Owned<ibv_mr> region_;
};

// Binding to an address is the way to learn which device, if any, serves it.
std::optional<Candidate> probe(EventChannel& channel, const Interface& interface) {
  SocketAddress address = SocketAddress::at(interface.subnet.address);
  const Owned<rdma_cm_id> id = channel.make_id(nullptr);
  if (library().rdma_bind_addr(id.get(), &address.any) != 0 || !id->verbs) return {};
  // On iWARP a write completes before it arrives, and a busy receiver breaks the connection.
  if (id->verbs->device->transport_type != IBV_TRANSPORT_IB) return {};
  ibv_port_attr port{};
  if (library().ibv_query_port(id->verbs, id->port_num, reinterpret_cast<_compat_ibv_port_attr*>(&port)) != 0)
    return {};
  if (port.state != IBV_PORT_ACTIVE) return {};
  return Candidate{interface, id->verbs, port, text(id->verbs->device->name, ':', int{id->port_num})};
}

// Ranks spread only within one subnet, because a port in another may be on a rail that does not reach this one.
const Candidate& choose(const std::vector<Candidate>& candidates, int index_on_host) {
  const Candidate& first =
      *std::ranges::max_element(candidates, {}, [](const Candidate& c) { return speed_of(c.port); });
  std::vector<const Candidate*> ports;
  std::vector<rdma::Nic> nics;
  for (const Candidate& candidate : candidates) {
    const auto is_same_port = [&](const Candidate* other) { return other->port_name == candidate.port_name; };
    if (!first.interface.subnet.holds(candidate.interface.subnet.address) || std::ranges::any_of(ports, is_same_port))
      continue;
    ports.push_back(&candidate);
    nics.push_back({speed_of(candidate.port), rdma::is_near(text(candidate.context->device->ibdev_path, "/device"))});
  }
  return *ports[rdma::choose_nic(nics, index_on_host)];
}

}  // namespace

// Both fields have one bit set, as in ibv_query_port(3).
uint64_t speed_of(const ibv_port_attr& port) {
  constexpr std::array<uint64_t, 9> kLanes{1, 4, 8, 12, 2};
  constexpr std::array<uint64_t, 9> kLaneSpeeds{2'000, 4'000, 8'000, 10'000, 14'000, 25'000, 50'000, 100'000};
  return kLanes[std::countr_zero(port.active_width)] * kLaneSpeeds[std::countr_zero(port.active_speed)];
}

Device::Device(EventChannel& channel, const std::string& wanted, int index_on_host) {
  std::vector<Candidate> candidates;
  for (const Interface& interface : list_interfaces()) {
    const std::optional<Candidate> found = interface.is_loopback ? std::nullopt : probe(channel, interface);
    if (found && (wanted.empty() || wanted == found->context->device->name || wanted == found->port_name ||
                  wanted == interface.name))
      candidates.push_back(*found);
  }
  if (candidates.empty()) {
    fail(Fault::other, "no active InfiniBand or RoCE device ",
         wanted.empty() ? "" : text("named ", wanted, " (osc_farside_device) "), "has an IP address");
  }
  const Candidate& chosen = choose(candidates, index_on_host);
  context_ = chosen.context;
  name_ = chosen.port_name;
  for (const Candidate& candidate : candidates) {
    if (candidate.port_name != name_ || interfaces_.size() == Contact::kMostListeners) continue;
    interfaces_.push_back(candidate.interface);
    longest_message_ = std::min<size_t>(longest_message_, candidate.port.max_msg_sz);
  }
  check(library().ibv_query_device(context_, &limits_), "query the device");
  if (limits_.max_srq == 0) fail(Fault::other, context_->device->name, " has no shared receive queues");
  domain_ = own(library().ibv_alloc_pd(context_), "create a protection domain");
}

Ref<rdma::PinnedMemory> Device::pin(AddressRange memory, rdma::Use use) {
  int access = use == rdma::Use::source ? 0 : IBV_ACCESS_LOCAL_WRITE;
  if (use == rdma::Use::window)
    access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | (has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
  Owned<ibv_mr> region(library().ibv_reg_mr(domain(), memory.start.own_pointer(), memory.size, access));
  if (!region) return {};
  const char* name = use == rdma::Use::own_buffers ? "verbs_buffers" : "verbs";
  return Ref<rdma::PinnedMemory>(new Region(name, memory, std::move(region)));
}

const Interface& Device::interface_closest_to(const SocketAddress& other) const {
  return *std::ranges::max_element(interfaces_, {},
                                   [&](const Interface& own) { return own.subnet.address.closeness(other.ip()); });
}

std::string Device::describe(const Interface& interface) const {
  return text("interface ", interface.name, ", address ", interface.subnet.address.written(), ", device ",
              context_->device->name);
}

}  // namespace farside::verbs
