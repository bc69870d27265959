// The parameter osc_farside_tune.
#pragma once

#include <string_view>

#include "osc/message/thresholds.hpp"

namespace farside {

// The defaults, overridden by a list such as "shm.long_block=65536,rdma.few_calls=0". Throws on a bad one.
Thresholds tuned(std::string_view list);

}  // namespace farside
