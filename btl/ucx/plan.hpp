// What Farside tells UCX, given what the site has told it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/address.hpp"

namespace farside {

// A frame fits one TCP segment of UCX, so it is executed where it is received.
constexpr size_t kUcxSegment = 258 * kKiB;
// UCX copies shorter puts and gets, and registers the buffer of the others.
constexpr size_t kUcxRegistersFrom = 16 * kKiB;

// They override the site's.
using UcxSettings = std::vector<std::pair<std::string, std::string>>;

struct UcxSituation {
  std::string transports = "all";  // UCX_TLS
  std::string devices = "all";     // UCX_NET_DEVICES, or osc_farside_device
  bool has_verbs_device = false;
  bool is_named = false;
  bool prefixes_tcp_settings = false;  // From UCX 1.17.
};

// The settings of the two contexts.
struct UcxPlan {
  UcxSettings messages;
  std::optional<UcxSettings> rdma;
};

// Throws if the btl is not named and UCX may use no fast network.
UcxPlan plan_ucx(const UcxSituation& situation);

}  // namespace farside
