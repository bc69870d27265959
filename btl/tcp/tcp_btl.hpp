// The btl on plain TCP. It has one port, which serves only callers that know its token, and connects on first use.
#pragma once

#include <memory>

#include "btl/network.hpp"

namespace farside {

namespace tcp {
// Long frames keep the packets full.
constexpr FrameLimits kLimits{.largest = kMiB + Endpoint::kLongestBorrowingHead, .batch = 32 * kKiB};
}  // namespace tcp

// Throws if there is no interface or port for it.
std::unique_ptr<NetworkBtl> open_tcp(const NetworkSetup& setup);

}  // namespace farside
