#include "btl/tcp/interfaces.hpp"

#include <algorithm>

#include "btl/comma_list.hpp"

namespace farside::tcp {
namespace {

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
