// What the fast paths of flushes and locks share with direct_calls.cpp.
#pragma once

#include "osc/ompi/binding.h"
#include "osc/ompi/errors.hpp"

namespace farside {

// After a flush, no later load passes an earlier store. A local one orders all else, which on x86 costs nothing.
inline int finish_flush(MPI_Win win, Level level) {
  level == Level::remote ? std::atomic_thread_fence(std::memory_order_seq_cst)
                         : std::atomic_thread_fence(std::memory_order_acq_rel);
  return succeed_and_serve(win);
}

inline LockMode mode_of(int type) { return type == MPI_LOCK_EXCLUSIVE ? LockMode::exclusive : LockMode::shared; }

}  // namespace farside
