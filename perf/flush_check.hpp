#pragma once

#include <cstddef>

#include "options.hpp"

namespace bench {

// Collective, for two ranks on different hosts. Throws NoResult if MPI_Win_flush returns while a put of this size is
// not yet in the target's memory. Checking the data after an epoch cannot tell that.
void require_flush_to_reach_target(WindowKind kind, std::size_t bytes);

}  // namespace bench
