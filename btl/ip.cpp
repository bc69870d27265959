#include "btl/ip.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <memory>
#include <span>

#include "common/error.hpp"

namespace farside {
namespace {

constexpr unsigned kAllBits = 128;
constexpr size_t kV4Start = 12;
constexpr Subnet kV4{{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff}}, 8 * kV4Start};
// Such an address means nothing without the name of the caller's interface.
constexpr Subnet kLinkLocal{{{0xfe, 0x80}}, 10};

// In Mbit/s, or zero if the driver does not tell.
int64_t speed_of(const std::string& name) {
  int64_t speed = 0;
  std::ifstream("/sys/class/net/" + name.substr(0, name.find(':')) + "/speed") >> speed;
  return std::max<int64_t>(speed, 0);
}

unsigned common_bits(const IpAddress& a, const IpAddress& b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a.bytes, b.bytes);
  if (in_a == a.bytes.end()) return kAllBits;
  return 8 * (in_a - a.bytes.begin()) + std::countl_zero(static_cast<uint8_t>(*in_a ^ *in_b));
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& written) {
  IpAddress address = kV4.address;
  if (inet_pton(AF_INET, written.c_str(), &address.bytes[kV4Start]) == 1) return address;
  if (inet_pton(AF_INET6, written.c_str(), address.bytes.data()) == 1) return address;
  return {};
}

bool IpAddress::is_v4() const { return kV4.holds(*this); }

std::string IpAddress::written() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kV4Start : 0], letters.data(), letters.size());
  return letters.data();
}

int IpAddress::closeness(const IpAddress& other) const {
  return is_v4() != other.is_v4() ? -1 : static_cast<int>(common_bits(*this, other) - (is_v4() ? kV4.bits : 0));
}

SocketAddress SocketAddress::at(const IpAddress& address, uint16_t port) {
  if (!address.is_v4()) return {.v6{AF_INET6, htons(port), 0, std::bit_cast<in6_addr>(address.bytes), 0}};
  SocketAddress result{};
  result.v4 = {AF_INET, htons(port), {}, {}};
  std::memcpy(&result.v4.sin_addr, &address.bytes[kV4Start], sizeof(in_addr));
  return result;
}

SocketAddress SocketAddress::of(const sockaddr& address) {
  SocketAddress copy{};
  std::memcpy(&copy, &address, address.sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in));
  return copy;
}

IpAddress SocketAddress::ip() const {
  if (any.sa_family != AF_INET) return std::bit_cast<IpAddress>(v6.sin6_addr);
  IpAddress address = kV4.address;
  std::memcpy(&address.bytes[kV4Start], &v4.sin_addr, sizeof(in_addr));
  return address;
}

std::optional<Subnet> Subnet::parse(const std::string& written) {
  const size_t slash = written.find('/');
  const std::optional<IpAddress> address = IpAddress::parse(written.substr(0, slash));
  if (!address || slash == std::string::npos) return {};
  const unsigned fixed = address->is_v4() ? kV4.bits : 0;
  unsigned bits = 0;
  const char* end = written.data() + written.size();
  const auto [last, error] = std::from_chars(written.data() + slash + 1, end, bits);
  if (error != std::errc() || last != end || bits > kAllBits - fixed) return {};
  return Subnet{*address, fixed + bits};
}

bool Subnet::holds(const IpAddress& other) const { return common_bits(address, other) >= bits; }

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_call(Fault::other, "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned(first, freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr || !entry->ifa_netmask || (entry->ifa_flags & IFF_UP) == 0) continue;
    if (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6) continue;
    const IpAddress address = SocketAddress::of(*entry->ifa_addr).ip();
    const IpAddress mask = SocketAddress::of(*entry->ifa_netmask).ip();
    if (kLinkLocal.holds(address)) continue;
    unsigned bits = address.is_v4() ? kV4.bits : 0;
    for (const uint8_t byte : std::span(mask.bytes).subspan(bits / 8)) bits += std::popcount(byte);
    interfaces.push_back(
        {entry->ifa_name, {address, bits}, speed_of(entry->ifa_name), (entry->ifa_flags & IFF_LOOPBACK) != 0});
  }
  return interfaces;
}

}  // namespace farside
