#pragma once

#include <vector>

#include "row.hpp"

namespace bench {

// Rows on inputs that no implementation was tuned to.
std::vector<Row> sweep_rows();

}  // namespace bench
