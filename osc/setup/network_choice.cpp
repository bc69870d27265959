#include "osc/setup/network_choice.hpp"

#include <algorithm>

#include "btl/comma_list.hpp"

namespace farside {
namespace {

using Prefixes = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view word, Prefixes prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

Fabric fabric_of(const FabricPort& port) {
  if (port.driver == "cxi") return Fabric::slingshot;
  if (port.driver == "efa") return Fabric::efa;
  if (port.driver == "hfi1") return Fabric::omni_path;
  return port.name.starts_with("usnic") ? Fabric::none : Fabric::rdma;  // usNIC has no verbs beyond listing itself.
}

bool ucx_may_use(const Site& site, const FabricPort& port) {
  const std::string_view devices = site.tcp.ucx_devices;
  if (devices.starts_with('^') ? lists(devices.substr(1), port.name)
                               : !devices.empty() && devices != "all" && !lists(devices, port.name)) {
    return false;
  }
  const std::string_view transports = site.ucx_transports;
  if (transports.starts_with('^')) return !lists(transports.substr(1), "ib");
  return transports.empty() || std::ranges::any_of(items_of(transports), [](std::string_view name) {
           return starts_with_any(name.substr(name.starts_with('\\') ? 1 : 0), {"all", "ib", "rc", "dc", "ud", "srd"});
         });
}

// The fabric that one of Open MPI's mtls or btls runs on. `best` is the host's best.
Fabric fabric_under(const Site& site, std::string_view transport, Fabric best) {
  if (starts_with_any(transport, {"self", "sm", "vader", "tcp"})) return Fabric::none;
  if (transport == "openib" || transport == "uct") return Fabric::rdma;
  if (transport == "psm2") return Fabric::omni_path;
  if (transport != "ofi") return Fabric::other;
  // Open MPI takes these providers only if it is told to.
  const auto is_plain = [](std::string_view name) { return starts_with_any(name, {"tcp", "sockets", "net", "udp"}); };
  if (!site.ofi_providers.empty() && std::ranges::all_of(items_of(site.ofi_providers), is_plain)) return Fabric::none;
  return best == Fabric::none ? Fabric::libfabric : best;
}

constexpr std::string_view name_of(Fabric fabric) {
  constexpr std::array<std::string_view, 7> kNames{
      "nothing faster than TCP",           "an RDMA device", "EFA", "Omni-Path", "Slingshot", "a provider of libfabric",
      "a fabric that only Open MPI drives"};
  return kNames[static_cast<size_t>(fabric)];
}

// The best first.
std::vector<BtlChoice> btls_for(const Findings& all) {
  using enum BtlChoice;
  if (all.fabric == Fabric::none || all.fabric == Fabric::other) return {};
  // Only UCX knows which ports its settings leave.
  if (all.fabric == Fabric::rdma) return all.ucx_settings_exclude ? std::vector{ucx} : std::vector{ucx, verbs, ofi};
  // Verbs on Omni-Path is software: better than TCP, and worse than what Open MPI uses there.
  if (all.fabric == Fabric::omni_path && !all.open_mpi_uses_it) return {ofi, verbs};
  return {ofi};
}

}  // namespace

Findings findings_at(const Site& site) {
  if (!site.device.empty()) {
    const auto port = std::ranges::find_if(site.ports, [&](const FabricPort& each) {
      return site.device.starts_with(each.name.substr(0, each.name.find(':')));
    });
    return {.fabric = port == site.ports.end() ? Fabric::none : fabric_of(*port), .names_device = true};
  }
  Fabric best = Fabric::none;
  Fabric under_ucx = Fabric::none;
  Findings left;
  for (const FabricPort& port : site.ports) {
    const Fabric fabric = fabric_of(port);
    const bool is_allowed = ucx_may_use(site, port);
    best = std::max(best, fabric);
    if (fabric == Fabric::rdma && !is_allowed) {
      left.ucx_settings_exclude = true;
    } else {
      left.fabric = std::max(left.fabric, fabric);
    }
    if (is_allowed && fabric != Fabric::slingshot) under_ucx = std::max(under_ucx, fabric);
  }
  if (site.pml == "ucx" && under_ucx != Fabric::none) return {under_ucx, true, left.ucx_settings_exclude};

  Fabric used = site.pml == "yalla" ? Fabric::rdma : Fabric::none;
  for (const std::string& transport : site.transports) used = std::max(used, fabric_under(site, transport, best));
  return used == Fabric::none ? left : Findings{used, true};
}

NetworkChoice choose_network(const Settings& settings, std::span<const Findings> ranks,
                             std::span<const Rejection> rejections) {
  const auto any = [&](bool Findings::*flag) { return std::ranges::any_of(ranks, flag); };
  const auto odd = std::ranges::find_if(ranks, [&](const Findings& each) { return each.fabric != ranks[0].fabric; });
  const bool differ = odd != ranks.end();
  const Findings all{differ ? Fabric::none : ranks[0].fabric, any(&Findings::open_mpi_uses_it),
                     any(&Findings::ucx_settings_exclude), any(&Findings::names_device)};

  std::string reason;
  if (differ) {
    reason =
        text("rank 0 has ", name_of(ranks[0].fabric), " and rank ", odd - ranks.begin(), " has ", name_of(odd->fabric));
  } else if (all.names_device) {
    reason = "osc_farside_device names the network";
  } else if (all.fabric == Fabric::none && all.ucx_settings_exclude) {
    reason = "UCX_NET_DEVICES or UCX_TLS excludes the RDMA devices";
  } else {
    reason = text("the hosts have ", name_of(all.fabric));
  }
  for (const auto& [btl, why] : rejections) reason += text("; not ", name_of(btl), ", because ", why);

  const auto is_left = [&](BtlChoice btl) { return std::ranges::count(rejections, btl, &Rejection::btl) == 0; };
  for (const BtlChoice btl : btls_for(all)) {
    if (is_left(btl)) return {btl, reason};
  }
  const bool has_fabric = differ || all.fabric != Fabric::none;
  if (all.open_mpi_uses_it) {
    reason += "; not tcp, because Open MPI's own messages use the faster network";
  } else if (!settings.tcp_lanes) {
    reason += "; not tcp, because osc_farside_tcp_lanes is off";
  } else if (is_left(BtlChoice::tcp)) {
    return {BtlChoice::tcp, reason, has_fabric ? "there is no RDMA between hosts" : ""};
  }
  // Open MPI would not keep to the device.
  if (all.names_device) return {BtlChoice::automatic, reason};
  const bool was_asked_for = !settings.tcp_lanes && !has_fabric;
  return {BtlChoice::pml, reason, was_asked_for ? "" : "ranks on other hosts are served only during MPI calls"};
}

}  // namespace farside
