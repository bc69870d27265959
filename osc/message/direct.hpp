// Operations that the origin carries out itself: on mapped memory, or through an accelerated btl.
#pragma once

#include <cstddef>

#include "btl/btl.hpp"
#include "common/data/combine.hpp"
#include "osc/message/operation.hpp"
#include "osc/state/accumulate_locks.hpp"

namespace farside {

// How long an accumulate may hold the target's locks, in bytes, unless mpi_accumulate_granularity says otherwise.
constexpr size_t kDefaultGranularity = 256 * kKiB;
// A smaller hint would cost more in locking than it could gain in fairness.
constexpr size_t kLeastGranularity = 8 * kKiB;

// The bounds cover the shape, and `fetched` may be null. The executor uses this too.
inline void accumulate_shape(TargetLocks locks, Op op, Element element, std::byte* base, const Shape& shape,
                             Bounds bounds, const std::byte* operands, std::byte* fetched) {
  const auto held = locks.hold(RemoteAddress::of(base), bounds);
  if (fetched) gather(fetched, base, shape);
  reduce(op, element, base, shape, operands);
}

void run_mapped(const Operation& operation, std::byte* base, TargetLocks locks, size_t granularity);
void run_mapped(const SmallOperation& operation, std::byte* base, TargetLocks locks, size_t granularity);

// These return false if the btl refuses, and the operation is then safe to repeat another way.
bool copy_remote(const Operation& operation, RemoteMemory& memory, RemoteAddress base);
bool accumulate_remote(const Operation& operation, RemoteMemory& memory, RemoteAddress base, TargetLocks locks,
                       size_t granularity);

}  // namespace farside
