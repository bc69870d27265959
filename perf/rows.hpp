// The catalogue of everything that can be timed.
#pragma once

#include <vector>

#include "row.hpp"

namespace bench {

std::vector<Row> all_rows();

}  // namespace bench
