// MPI_Win_fence. It opens an epoch only if an operation follows.
#pragma once

#include "osc/epoch/admission.hpp"
#include "osc/sync/barrier.hpp"

namespace farside {

class FenceSync {
 public:
  FenceSync(Peers& peers, Epochs& epochs, Admission& admission, Completion& completion, Barrier& barrier,
            StateRegion& own)
      : peers_(peers), epochs_(epochs), admission_(admission), completion_(completion), barrier_(barrier), own_(own) {}

  // A barrier whatever the assertions: only an origin knows whether its own are true, and programs rely on it.
  void fence(Guard& guard, bool no_precede, bool no_succeed) {
    const bool ends_epoch = epochs_.kind() == EpochKind::fence;
    if (!ends_epoch) admission_.require_no_epoch("a fence", Slip::overlapping_epochs);
    if (ends_epoch && no_precede)
      admission_.require_no_epoch("a fence with MPI_MODE_NOPRECEDE", Slip::false_no_precede);
    for (Peer* peer = epochs_.first_open(); peer; peer = epochs_.next_open(*peer))
      completion_.await_rdma(guard, *peer, Level::remote);
    const bool after_messages = barrier_.run(guard);
    if (ends_epoch) completion_.end_active_epoch(guard);
    epochs_.leave_fence(!no_succeed, !after_messages);
    // Operations of the next epoch wait at their target until it has got here.
    own_.fences.store(static_cast<uint32_t>(epochs_.fences()), std::memory_order_release);
    if (!peers_.with_channel().empty()) peers_.team().engine().resume_parked();
    admission_.admit_pointers(guard);
    completion_.throw_targets_error();
  }

 private:
  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  Completion& completion_;
  Barrier& barrier_;
  StateRegion& own_;
};

}  // namespace farside
