// Which of a host's addresses the btl offers, and in which order it tries a peer's.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "btl/network.hpp"

struct sockaddr;

namespace farside::tcp {

// An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d.
struct IpAddress {
  static std::optional<IpAddress> parse(const std::string& written);
  static std::optional<IpAddress> of(const sockaddr& address);

  bool is_v4() const;
  std::string written() const;
  auto operator<=>(const IpAddress&) const = default;  // NOLINT(modernize-use-nullptr)

  std::array<uint8_t, 16> bytes;
};

struct Subnet {
  // From "10.1.0.0/16" or "fd00::/64".
  static std::optional<Subnet> parse(const std::string& written);
  bool holds(const IpAddress& other) const;

  IpAddress address;
  unsigned bits;  // Of all 128.
};

// One address of an interface that is up.
struct Interface {
  std::string name;
  Subnet subnet;
  int64_t speed = 0;
  bool is_allowed = false;
};

std::vector<Interface> list_interfaces();
// Reads the lists as Open MPI does. Throws if they are malformed or leave nothing.
void apply_lists(std::span<Interface> interfaces, const TcpSetup& setup, const std::string& device);
// One address for each allowed interface, the fastest first.
std::vector<Interface> interfaces_to_offer(std::span<const Interface> interfaces);
// The most promising first. `last_reached` is where some peer has last answered.
std::vector<IpAddress> addresses_to_try(std::span<const Interface> own, std::span<const IpAddress> offered,
                                        const std::optional<IpAddress>& last_reached);

}  // namespace farside::tcp
