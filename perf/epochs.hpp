// The synchronisation around the operations that a row times.
#pragma once

#include <type_traits>
#include <vector>

#include "options.hpp"
#include "ranks.hpp"
#include "timing.hpp"

namespace bench {

// Whose memory this rank accesses, and who accesses its own. Flushes and locks that name a rank take the first target.
struct Traffic {
  std::vector<int> targets;
  std::vector<int> origins;

  static Traffic one_way();
  // Every rank to the next, which with two ranks is two-way.
  static Traffic ring();
  static Traffic both_neighbours();
  static Traffic all_to_all();

  bool sends() const { return !targets.empty(); }
  bool receives() const { return !origins.empty(); }
};

// A passive-target epoch on the whole window, by default the origin's only.
class LockAllEpoch {
 public:
  explicit LockAllEpoch(MPI_Win win, bool takes_part = is_origin()) : win_(takes_part ? win : MPI_WIN_NULL) {
    if (win_ != MPI_WIN_NULL) MPI_Win_lock_all(0, win_);
  }
  ~LockAllEpoch() {
    if (win_ != MPI_WIN_NULL) MPI_Win_unlock_all(win_);
  }
  LockAllEpoch(const LockAllEpoch&) = delete;
  LockAllEpoch& operator=(const LockAllEpoch&) = delete;

 private:
  MPI_Win win_;
};

// A run of epochs of one kind. Making and destroying it are collective.
class Epochs {
 public:
  Epochs(MPI_Win win, Sync sync, const Traffic& traffic);
  ~Epochs();
  Epochs(const Epochs&) = delete;
  Epochs& operator=(const Epochs&) = delete;

  // For a rank that sends. These take the kind again so that a constant can remove the choice from the timed loop.
  [[gnu::always_inline]] void open(Sync sync) const {
    if (sync == Sync::lock) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target_, 0, win_);
    if (sync == Sync::lock_shared) MPI_Win_lock(MPI_LOCK_SHARED, target_, 0, win_);
    if (sync == Sync::lock_all) MPI_Win_lock_all(0, win_);
    if (sync == Sync::pscw) post_and_start();
  }
  [[gnu::always_inline]] void close(Sync sync) const {
    if (sync == Sync::flush) MPI_Win_flush(target_, win_);
    if (sync == Sync::flush_all) MPI_Win_flush_all(win_);
    if (sync == Sync::flush_local) MPI_Win_flush_local(target_, win_);
    if (sync == Sync::lock || sync == Sync::lock_shared) MPI_Win_unlock(target_, win_);
    if (sync == Sync::lock_all) MPI_Win_unlock_all(win_);
    if (sync == Sync::fence) MPI_Win_fence(0, win_);
    if (sync == Sync::pscw) complete_and_wait();
  }

  // Waits for what the epochs left unfinished, so that the batch's time includes it.
  void end_batch() const;

  // The part of a rank that only receives.
  void expose(std::int64_t epochs) const;

 private:
  void post_and_start() const;
  void complete_and_wait() const;

  MPI_Win win_;
  Sync sync_;
  int target_;
  bool all_send_;
  MPI_Group targets_;
  MPI_Group origins_;
  LockAllEpoch long_epoch_;
};

// Collective. In each iteration the ranks that send call `issue`, and `sync` completes what they issued.
template <class Issue>
Timing time_epochs(MPI_Win win, Sync sync, double seconds, Issue issue, const Traffic& traffic = Traffic::one_way()) {
  const Epochs epochs(win, sync, traffic);
  const auto repeat = [&epochs, &issue](auto kind, std::int64_t iterations) {
    for (Issue own_issue = issue; iterations > 0; --iterations) {
      epochs.open(kind);
      own_issue();
      epochs.close(kind);
    }
  };
  return time_batches(seconds, [&](std::int64_t iterations) {
    if (!traffic.sends()) return epochs.expose(iterations);
    // These can take so few nanoseconds that choosing in the loop would show.
    if (sync == Sync::flush) {
      repeat(std::integral_constant<Sync, Sync::flush>(), iterations);
    } else if (sync == Sync::none) {
      repeat(std::integral_constant<Sync, Sync::none>(), iterations);
    } else if (sync == Sync::lock) {
      repeat(std::integral_constant<Sync, Sync::lock>(), iterations);
    } else {
      repeat(sync, iterations);
    }
    epochs.end_batch();
  });
}

}  // namespace bench
