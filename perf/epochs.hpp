// The synchronisation around the operations that a row times.
#pragma once

#include "options.hpp"
#include "ranks.hpp"
#include "timing.hpp"

namespace bench {

// The origin's passive-target epoch on the whole window.
class LockAllEpoch {
 public:
  explicit LockAllEpoch(MPI_Win win) : win_(win) {
    if (is_origin()) MPI_Win_lock_all(0, win_);
  }
  ~LockAllEpoch() {
    if (is_origin()) MPI_Win_unlock_all(win_);
  }
  LockAllEpoch(const LockAllEpoch&) = delete;
  LockAllEpoch& operator=(const LockAllEpoch&) = delete;

 private:
  MPI_Win win_;
};

template <class Issue>
Timing time_fence_epochs(MPI_Win win, double seconds, Issue issue) {
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  const auto access = [=] {
    issue();
    MPI_Win_fence(0, win);
  };
  const Timing timing = time_steps(seconds, access, [=] { MPI_Win_fence(0, win); });
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  return timing;
}

template <class Issue>
Timing time_pscw_epochs(MPI_Win win, double seconds, Issue issue) {
  const int other_rank = is_origin() ? kTarget : kOrigin;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group other = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &other_rank, &other);
  const auto access = [=] {
    MPI_Win_start(other, 0, win);
    issue();
    MPI_Win_complete(win);
  };
  const auto expose = [=] {
    MPI_Win_post(other, 0, win);
    MPI_Win_wait(win);
  };
  const Timing timing = time_steps(seconds, access, expose);
  MPI_Group_free(&other);
  MPI_Group_free(&world);
  return timing;
}

// Collective. In each iteration the origin calls `issue`, and `sync` completes what it issued.
template <class Issue>
Timing time_epochs(MPI_Win win, Sync sync, double seconds, Issue issue) {
  if (sync == Sync::fence) return time_fence_epochs(win, seconds, issue);
  if (sync == Sync::pscw) return time_pscw_epochs(win, seconds, issue);
  if (sync == Sync::lock) {
    return time_steps(seconds, [=] {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kTarget, 0, win);
      issue();
      MPI_Win_unlock(kTarget, win);
    });
  }
  const LockAllEpoch epoch(win);
  if (sync == Sync::none) return time_steps(seconds, issue);
  return time_steps(seconds, [=] {
    issue();
    MPI_Win_flush(kTarget, win);
  });
}

}  // namespace bench
