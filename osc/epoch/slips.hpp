// Breaches of MPI's rules that a stock component accepts, and whose meaning is plain.
#pragma once

#include <cstdint>
#include <functional>

namespace farside {

enum class Slip : uint8_t {
  free_in_epoch,
  false_no_precede,
  lock_despite_no_locks,
  repeated_attach,
  floating_swap,
  // osc/sm has no rules for these.
  access_outside_epoch,
  flush_without_lock,
  overlapping_epochs,
  beyond_target,
};

struct Tolerance {
  // If so, the user has been told. If not, the caller fails.
  bool allows(Slip slip) const { return (slip < Slip::access_outside_epoch || suits_osc_sm) && forgive(slip); }

  bool suits_osc_sm;  // The window is allocated, and all its memory is mapped.
  std::function<bool(Slip)> forgive;
};

}  // namespace farside
