#include "btl/ofi/provider.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "btl/rdma/nic.hpp"

namespace farside::ofi {
namespace {

// From this version on, efa uses the device's RDMA without being told to.
constexpr uint32_t kApiVersion = FI_VERSION(1, 18);

// All that the btl can honour.
constexpr uint64_t kModes = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
constexpr int kRegistrationModes = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

std::string_view provider_of(const fi_info& info) { return info.fabric_attr->prov_name; }
std::string_view fabric_of(const fi_info& info) { return info.fabric_attr->name ? info.fabric_attr->name : ""; }
std::string_view domain_of(const fi_info& info) { return info.domain_attr->name ? info.domain_attr->name : ""; }

// efa-direct has no flow control, and serves RDMA only to peers that the target has already addressed.
bool is_usable(const fi_info& info) { return fabric_of(info) != "efa-direct"; }

// efa's domains have a suffix after the NIC's name.
bool is_on(const fi_info& info, const std::string& device) {
  return domain_of(info) == device ||
         (info.nic && info.nic->device_attr && info.nic->device_attr->name && device == info.nic->device_attr->name);
}

bool is_down(const fi_info& info) {
  return info.nic && info.nic->link_attr && info.nic->link_attr->state == FI_LINK_DOWN;
}

rdma::Nic nic_of(const fi_info& info) {
  rdma::Nic nic{info.nic && info.nic->link_attr ? info.nic->link_attr->speed : 0, true};
  if (info.nic && info.nic->bus_attr && info.nic->bus_attr->bus_type == FI_BUS_PCI) {
    const fi_pci_attr& pci = info.nic->bus_attr->attr.pci;
    std::array<char, 64> directory{};
    std::ignore = snprintf(directory.data(), directory.size(), "/sys/bus/pci/devices/%04x:%02x:%02x.%x", pci.domain_id,
                           pci.bus_id, pci.device_id, pci.function_id);
    nic.is_near = rdma::is_near(directory.data());
  }
  return nic;
}

Owned<fi_info> copy_of(const fi_info* info) {
  Owned<fi_info> copy(library().fi_dupinfo(info));
  if (!copy) throw std::bad_alloc();
  return copy;
}

// Null if no provider has it.
Owned<fi_info> offers_for(uint64_t capabilities) {
  const Owned<fi_info> hints = copy_of(nullptr);
  hints->caps = capabilities | FI_REMOTE_COMM;
  hints->mode = kModes;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->mr_mode = kRegistrationModes;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  if ((capabilities & FI_RMA) != 0) hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  fi_info* offers = nullptr;
  const uint32_t version = std::min(kApiVersion, library().fi_version());
  const int result = library().fi_getinfo(version, nullptr, nullptr, 0, hints.get(), &offers);
  if (result != -FI_ENODATA) check(result, "list its providers");
  return Owned<fi_info>(offers);
}

}  // namespace

Network network_of(const fi_info& info) {
  const std::string_view name = provider_of(info);
  if (name == "cxi" || name == "efa") return Network::rdma;
  // On iWARP a write completes before it arrives.
  if (name == "verbs;ofi_rxm") return fabric_of(info).starts_with("IB-") ? Network::rdma : Network::messages;
  if (name == "opx" || name == "psm2") return Network::messages;
  const std::string_view core = name.substr(0, name.find(';'));
  return core == "tcp" || core == "net" ? Network::tcp : Network::unknown;
}

const fi_info& choose_domain(const fi_info* offers, const std::string& device, bool is_named, int index_on_host) {
  std::vector<const fi_info*> usable;
  for (const fi_info* info = offers; info; info = info->next) {
    if (is_usable(*info) && !is_down(*info) && (device.empty() || is_on(*info, device))) usable.push_back(info);
  }
  const std::string where = device.empty() ? "" : text(" on ", device, " (osc_farside_device)");
  if (usable.empty()) fail(Fault::other, "libfabric has no provider for reliable messages", where);

  // libfabric lists its providers from the best down, but with those that Farside does not know among them.
  const auto first_of = [&](auto is_wanted) {
    return std::ranges::find_if(usable, [&](const fi_info* info) { return is_wanted(network_of(*info)); });
  };
  const auto fabric = first_of([](Network network) { return network >= Network::messages; });
  if (fabric == usable.end()) {
    if (!is_named) fail(Fault::other, "libfabric has no provider for a fast network", where);
    const auto tcp = first_of([](Network network) { return network == Network::tcp; });
    return tcp == usable.end() ? *usable.front() : **tcp;
  }

  std::vector<const fi_info*> domains;
  std::vector<rdma::Nic> nics;
  for (const fi_info* info : usable) {
    const auto is_same = [&](const fi_info* other) { return domain_of(*other) == domain_of(*info); };
    if (provider_of(*info) != provider_of(**fabric) || std::ranges::any_of(domains, is_same)) continue;
    domains.push_back(info);
    nics.push_back(nic_of(*info));
  }
  // The NICs of a host may be on rails that do not reach each other, where the provider is verbs.
  if (provider_of(**fabric).starts_with("verbs"))
    return *domains[std::ranges::max_element(nics, {}, &rdma::Nic::speed) - nics.begin()];
  return *domains[rdma::choose_nic(nics, index_on_host)];
}

// Asking for RMA at once would open it on providers that emulate it, to anybody who can connect.
Owned<fi_info> find_provider(const NetworkSetup& setup) {
  const Owned<fi_info> offers = offers_for(FI_MSG);
  const fi_info& chosen = choose_domain(offers.get(), setup.device, setup.is_named, setup.job.index_on_host);
  if (network_of(chosen) == Network::rdma) {
    const Owned<fi_info> with_rma = offers_for(FI_MSG | FI_RMA);
    for (const fi_info* info = with_rma.get(); info; info = info->next) {
      if (provider_of(*info) == provider_of(chosen) && fabric_of(*info) == fabric_of(chosen) &&
          domain_of(*info) == domain_of(chosen) && info->addr_format == chosen.addr_format)
        return copy_of(info);
    }
  }
  Owned<fi_info> for_messages = copy_of(&chosen);
  for_messages->caps &= ~FI_RMA;
  return for_messages;
}

}  // namespace farside::ofi
