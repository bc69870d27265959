// The one RDMA device that a process uses: its IP addresses, its limits, and the memory that it may reach.
#pragma once

#include <string>
#include <vector>

#include "btl/rdma/memory.hpp"
#include "btl/verbs/event_channel.hpp"

namespace farside::verbs {

// In Mbit/s, over all its lanes.
uint64_t speed_of(const ibv_port_attr& port);

class Device final : public rdma::Pinner {
 public:
  // Takes the fastest active port that has an IP address. `wanted` is empty, or names a device, a port or an interface,
  // such as "mlx5_0", "mlx5_0:1" or "ib0". Throws if there is none.
  explicit Device(EventChannel& channel, const std::string& wanted = {}, int index_on_host = 0);

  // "mlx5_0:1"
  const std::string& name() const { return name_; }
  ibv_context* context() const { return context_; }
  ibv_pd* domain() const { return domain_.get(); }
  const ibv_device_attr& limits() const { return limits_; }
  size_t longest_message() const { return longest_message_; }
  bool has_atomics() const { return limits_.atomic_cap != IBV_ATOMIC_NONE; }
  Ref<rdma::PinnedMemory> pin(AddressRange memory, rdma::Use use) override;

  // At least one, and no more than a Contact holds.
  const std::vector<Interface>& interfaces() const { return interfaces_; }
  const Interface& interface_closest_to(const SocketAddress& other) const;
  // "interface ib0, address 192.0.2.1, device mlx5_0"
  std::string describe(const Interface& interface) const;

 private:
  std::string name_;
  ibv_context* context_ = nullptr;  // librdmacm keeps it open.
  ibv_device_attr limits_{};
  size_t longest_message_ = SIZE_MAX;
  std::vector<Interface> interfaces_;
  Owned<ibv_pd> domain_;
};

}  // namespace farside::verbs
