// The catalogue of everything that can be timed.
#pragma once

#include <string>
#include <vector>

#include "row.hpp"

namespace bench {

std::vector<Row> all_rows();

// The rows with these names or in these groups, in the order asked for. Throws std::invalid_argument.
std::vector<Row> select_rows(const std::vector<std::string>& selection);

}  // namespace bench
