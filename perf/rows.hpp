// The catalogue of everything that can be timed.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "options.hpp"

namespace bench {

struct Row {
  std::string group;
  std::string name;
  // Collective. Returns seconds on the origin, or throws NoResult.
  std::function<double(const Options&)> measure;
  // Set in the sweeps, whose time is per operation.
  std::size_t bytes_per_operation = 0;
};

std::vector<Row> all_rows();

// The rows with these names or in these groups, in the order asked for. Throws std::invalid_argument.
std::vector<Row> select_rows(const std::vector<std::string>& selection);

}  // namespace bench
