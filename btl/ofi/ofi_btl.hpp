// The btl on libfabric: messages on a reliable datagram endpoint, and RDMA where the provider's NIC does it.
#pragma once

#include <memory>

#include "btl/network.hpp"

namespace farside {

// Throws if libfabric cannot be used.
std::unique_ptr<NetworkBtl> open_ofi(const NetworkSetup& setup);

}  // namespace farside
