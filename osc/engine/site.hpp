// What a rank finds around it. Unlike the settings, it may differ between ranks.
#pragma once

#include <string>
#include <vector>

#include "btl/network.hpp"

namespace farside {

// A port that is up, on a device for something faster than TCP.
struct FabricPort {
  std::string name;  // As UCX has it, such as "mlx5_0:1".
  std::string driver;

  bool operator==(const FabricPort&) const = default;
};

struct Site {
  JobShape job{};
  std::string device{};  // osc_farside_device
  TcpSetup tcp{};
  // What carries Open MPI's own messages: its pml, and under that the mtl or the btls.
  std::string pml{};
  std::vector<std::string> transports{};
  std::string ofi_providers{};   // opal_common_ofi_provider_include
  std::string ucx_transports{};  // UCX_TLS
  std::vector<FabricPort> ports{};
};

// `classes` is /sys/class.
std::vector<FabricPort> list_fabric_ports(const std::string& classes);

// Open MPI's side sets it. It is called when a team first spans hosts.
inline Site (*find_site)() = [] { return Site{}; };

}  // namespace farside
