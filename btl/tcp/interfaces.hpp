// Which of a host's addresses the btl offers, and in which order it tries a peer's.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "btl/ip.hpp"
#include "btl/network.hpp"

namespace farside::tcp {

// Reads the lists as Open MPI does. Throws if they are malformed or leave nothing.
void apply_lists(std::span<Interface> interfaces, const TcpSetup& setup, const std::string& device);
// One address for each allowed interface, the fastest first.
std::vector<Interface> interfaces_to_offer(std::span<const Interface> interfaces);
// The most promising first. `last_reached` is where some peer has last answered.
std::vector<IpAddress> addresses_to_try(std::span<const Interface> own, std::span<const IpAddress> offered,
                                        const std::optional<IpAddress>& last_reached);

}  // namespace farside::tcp
