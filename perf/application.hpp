// Work as applications do it: a window far larger than the caches, two origins, and short epochs and windows.
#pragma once

#include <vector>

#include "row.hpp"

namespace bench {

void add_application(std::vector<Row>& rows);

}  // namespace bench
