// Counting an operation in and out of its RdmaTally. A frame has none, which these take as null.
#pragma once

#include "btl/network.hpp"

namespace farside::rdma {

inline void count_up(RdmaTally* tally, bool borrows) {
  if (!tally) return;
  ++tally->pending;
  if (borrows) ++tally->borrowing;
}

inline void count_down(RdmaTally* tally, bool borrows) {
  if (!tally) return;
  --tally->pending;
  if (borrows) --tally->borrowing;
}

}  // namespace farside::rdma
