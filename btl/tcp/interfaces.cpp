#include "btl/tcp/interfaces.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <fstream>

#include "btl/comma_list.hpp"

namespace farside::tcp {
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

// Empty for the name of an interface.
std::optional<Subnet> subnet_in(const char* parameter, const std::string& item) {
  const std::optional<Subnet> subnet = Subnet::parse(item);
  if (!subnet && std::isalpha(static_cast<unsigned char>(item[0])) == 0)
    fail(Fault::argument, parameter, " holds \"", item,
         "\", which is neither an interface nor a subnet like 10.1.0.0/16");
  return subnet;
}

void include(std::span<Interface> interfaces, const std::string& item) {
  const std::optional<Subnet> subnet = subnet_in("btl_tcp_if_include", item);
  for (Interface& each : interfaces) each.is_allowed |= subnet ? subnet->holds(each.subnet.address) : each.name == item;
}

// A name excludes all names that begin with it, and a subnet also the other addresses of its interfaces.
void exclude(std::span<Interface> interfaces, const std::string& item) {
  const std::optional<Subnet> subnet = subnet_in("btl_tcp_if_exclude", item);
  for (const Interface& match : interfaces) {
    if (subnet ? !subnet->holds(match.subnet.address) : !match.name.starts_with(item)) continue;
    for (Interface& each : interfaces) each.is_allowed &= each.name != match.name;
  }
}

}  // namespace

std::optional<IpAddress> IpAddress::parse(const std::string& written) {
  IpAddress address = kV4.address;
  if (inet_pton(AF_INET, written.c_str(), &address.bytes[kV4Start]) == 1) return address;
  if (inet_pton(AF_INET6, written.c_str(), address.bytes.data()) == 1) return address;
  return {};
}

std::optional<IpAddress> IpAddress::of(const sockaddr& address) {
  IpAddress result = kV4.address;
  const auto* start = reinterpret_cast<const std::byte*>(&address);
  if (address.sa_family == AF_INET) {
    std::memcpy(&result.bytes[kV4Start], start + offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  } else if (address.sa_family == AF_INET6) {
    std::memcpy(result.bytes.data(), start + offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr));
  } else {
    return {};
  }
  return result;
}

bool IpAddress::is_v4() const { return kV4.holds(*this); }

std::string IpAddress::written() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  inet_ntop(is_v4() ? AF_INET : AF_INET6, &bytes[is_v4() ? kV4Start : 0], letters.data(), letters.size());
  return letters.data();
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

bool Subnet::holds(const IpAddress& other) const {
  const auto [own, theirs] = std::ranges::mismatch(address.bytes, other.bytes);
  return own == address.bytes.end() ||
         8 * (own - address.bytes.begin()) + std::countl_zero(static_cast<uint8_t>(*own ^ *theirs)) >= bits;
}

std::vector<Interface> list_interfaces() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_call(Fault::other, "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned(first, freeifaddrs);
  std::vector<Interface> interfaces;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr || !entry->ifa_netmask || (entry->ifa_flags & IFF_UP) == 0) continue;
    const std::optional<IpAddress> address = IpAddress::of(*entry->ifa_addr);
    const std::optional<IpAddress> mask = IpAddress::of(*entry->ifa_netmask);
    if (!address || !mask || kLinkLocal.holds(*address)) continue;
    unsigned bits = address->is_v4() ? kV4.bits : 0;
    for (const uint8_t byte : std::span(mask->bytes).subspan(bits / 8)) bits += std::popcount(byte);
    interfaces.push_back({entry->ifa_name, {*address, bits}, speed_of(entry->ifa_name)});
  }
  return interfaces;
}

void apply_lists(std::span<Interface> interfaces, const TcpSetup& setup, const std::string& device) {
  const auto require_some = [&](const char* parameter, const std::string& value) {
    if (std::ranges::none_of(interfaces, &Interface::is_allowed))
      fail(Fault::other, parameter, " \"", value, "\" leaves no interface that is up and has an address");
  };
  for (Interface& each : interfaces) each.is_allowed = device.empty() ? setup.include.empty() : each.name == device;
  if (!device.empty()) return require_some("osc_farside_device", device);
  if (!setup.include.empty()) {
    for (const std::string& item : items_of(setup.include)) include(interfaces, item);
    return require_some("btl_tcp_if_include", setup.include);
  }
  for (const std::string& item : items_of(setup.exclude)) exclude(interfaces, item);
  require_some("btl_tcp_if_exclude", setup.exclude);

  const auto ucx_may_use = [&](const Interface& each) {
    return each.is_allowed && lists(setup.ucx_devices, each.name);
  };
  if (std::ranges::none_of(interfaces, ucx_may_use)) return;
  for (Interface& each : interfaces) each.is_allowed = ucx_may_use(each);
}

std::vector<Interface> interfaces_to_offer(std::span<const Interface> interfaces) {
  std::vector<Interface> offered;
  for (const bool v4 : {true, false}) {
    for (const Interface& each : interfaces) {
      if (!each.is_allowed || each.subnet.address.is_v4() != v4) continue;
      if (std::ranges::count(offered, each.name, &Interface::name) > 0) continue;
      offered.insert(std::ranges::upper_bound(offered, each.speed, std::greater(), &Interface::speed), each);
    }
  }
  return offered;
}

std::vector<IpAddress> addresses_to_try(std::span<const Interface> own, std::span<const IpAddress> offered,
                                        const std::optional<IpAddress>& last_reached) {
  const auto is_own = [&](const IpAddress& address) {
    return std::ranges::any_of(own, [&](const Interface& each) { return each.subnet.address == address; });
  };
  // Otherwise an address that both have, such as that of docker0, leads back to this host.
  const bool is_on_this_host = std::ranges::all_of(offered, is_own);
  enum class Way : uint8_t { proven, direct, routed, excluded };
  const auto way_to = [&](const IpAddress& address) {
    if (is_own(address) && !is_on_this_host) return Way::excluded;
    std::optional<Way> best;
    for (const Interface& each : own) {
      if (!each.subnet.holds(address)) continue;
      const Way way = last_reached && each.subnet.holds(*last_reached) ? Way::proven : Way::direct;
      best = std::min(best.value_or(Way::excluded), each.is_allowed ? way : Way::excluded);
    }
    return best.value_or(Way::routed);
  };
  std::vector<IpAddress> addresses;
  for (const Way way : {Way::proven, Way::direct, Way::routed})
    std::ranges::copy_if(offered, std::back_inserter(addresses),
                         [&](const IpAddress& each) { return way_to(each) == way; });
  return addresses;
}

}  // namespace farside::tcp
