// Tells AddressSanitizer and valgrind, if the program runs under one, which bytes it must leave alone.
#pragma once

#include <cstddef>
#include <optional>

#include "osc/tools/range_map.hpp"

namespace farside {

void forbid_access(Range range);
void allow_access(Range range);
// The first run of bytes that differ from `expected`. Neither tool sees these reads.
std::optional<Range> find_change(Range range, const std::byte* expected);

}  // namespace farside
