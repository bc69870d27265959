// The btl on UCX: active messages on any transport, and RDMA where there is a device for it.
#pragma once

#include <memory>

#include "btl/network.hpp"

namespace farside {

// Throws if UCX cannot be used.
std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup& setup);

}  // namespace farside
