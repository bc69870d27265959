// What a rank finds around it. Unlike the settings, it may differ between ranks.
#pragma once

#include <string>

#include "btl/network.hpp"

namespace farside {

struct Site {
  JobShape job;
  std::string device;  // osc_farside_device
};

// Open MPI's side sets it. It is called when a team first spans hosts.
inline Site (*find_site)() = [] { return Site{}; };

}  // namespace farside
