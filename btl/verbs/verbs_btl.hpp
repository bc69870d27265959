// The accelerated btl on rdma-core, for InfiniBand and RoCE. One serves all windows of the process.
#pragma once

#include <memory>

#include "btl/network.hpp"

namespace farside {

// Throws with the reason if verbs cannot be used.
std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup& setup);

}  // namespace farside
