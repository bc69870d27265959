// Which of libfabric's providers and domains a process takes.
#pragma once

#include "btl/ofi/library.hpp"

namespace farside::ofi {

// From the worst to the best.
enum class Network : uint8_t {
  tcp,
  unknown,   // Perhaps no faster than TCP.
  messages,  // A fabric on which RMA needs the target's CPU.
  rdma,
};

Network network_of(const fi_info& info);

// Picks from the answer of fi_getinfo. Throws if nothing in it may be used.
const fi_info& choose_domain(const fi_info* offers, const std::string& device, bool is_named, int index_on_host);

// What to open. It has FI_RMA among its capabilities only if the NIC does that.
Owned<fi_info> find_provider(const NetworkSetup& setup);

}  // namespace farside::ofi
