// IP addresses and this host's interfaces, which TCP and the RDMA connection manager both go by.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace farside {

// An IPv4 address is kept in its IPv6 form, ::ffff:a.b.c.d.
struct IpAddress {
  static std::optional<IpAddress> parse(const std::string& written);

  bool is_v4() const;
  std::string written() const;
  // How many leading bits the two share, of those that their family has. Negative if the families differ.
  int closeness(const IpAddress& other) const;
  auto operator<=>(const IpAddress&) const = default;  // NOLINT(modernize-use-nullptr)

  std::array<uint8_t, 16> bytes;
};

// An address with a port, as the kernel takes it.
union SocketAddress {
  static SocketAddress at(const IpAddress& address, uint16_t port = 0);
  static SocketAddress of(const sockaddr& address);

  IpAddress ip() const;
  uint16_t port() const { return ntohs(any.sa_family == AF_INET ? v4.sin_port : v6.sin6_port); }

  sockaddr_in6 v6;  // The longest comes first, so that {} clears all.
  sockaddr_in v4;
  sockaddr any;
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
  bool is_loopback = false;
  bool is_allowed = false;
};

std::vector<Interface> list_interfaces();
}  // namespace farside
