#include <algorithm>
#include <cstddef>
#include <numeric>

#include "kernels.hpp"
#include "result.hpp"
#include "timing.hpp"
#include "window.hpp"

namespace bench {

namespace {

constexpr int kMostTasks = 90;
constexpr int kMostTaken = 7;

struct Queue {
  std::int64_t length;
  std::uint64_t tasks[kMostTasks];
};

// A few hundred nanoseconds of work, whose outcome identifies the task.
std::uint64_t outcome_of(std::uint64_t task) {
  for (int i = 0; i < 200; ++i) task = (task ^ (task >> 7)) * 6364136223846793005 + 1;
  return task;
}

class Worker {
 public:
  explicit Worker(WindowKind kind) : window_(kind, sizeof(Queue)) {}

  void run_round() {
    deal_own_tasks();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int step = 0; step < rank_count(); ++step) {
      while (take_and_run(rank_after(step))) {
      }
    }
  }

  // Collective.
  void check() const {
    std::uint64_t expected = 0;
    for (std::uint64_t task = first_task_; task < next_task_; ++task) expected += outcome_of(task);
    require_right_data(reduce_over_ranks(MPI_SUM, outcomes_ - expected) == 0);
  }

 private:
  void deal_own_tasks() {
    const int rank = own_rank();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window_.handle());
    Queue& queue = *static_cast<Queue*>(window_.base());
    queue.length = kMostTasks / ((rank + 1) * (rank + 1));
    std::iota(queue.tasks, queue.tasks + queue.length, next_task_);
    next_task_ += queue.length;
    MPI_Win_unlock(rank, window_.handle());
  }

  // Returns whether the queue had any task.
  bool take_and_run(int owner) {
    MPI_Win win = window_.handle();
    const MPI_Aint queue = window_.start(owner);
    std::int64_t length = 0;
    std::uint64_t tasks[kMostTaken];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, owner, 0, win);
    MPI_Get(&length, 1, MPI_INT64_T, owner, queue, 1, MPI_INT64_T, win);
    MPI_Win_flush(owner, win);
    const auto taken = static_cast<int>(std::min<std::int64_t>((length + 1) / 2, kMostTaken));
    if (taken > 0) {
      length -= taken;
      const auto first_taken = static_cast<MPI_Aint>(offsetof(Queue, tasks) + length * sizeof(std::uint64_t));
      MPI_Get(tasks, taken, MPI_UINT64_T, owner, queue + first_taken, taken, MPI_UINT64_T, win);
      MPI_Put(&length, 1, MPI_INT64_T, owner, queue, 1, MPI_INT64_T, win);
    }
    MPI_Win_unlock(owner, win);
    for (int i = 0; i < taken; ++i) outcomes_ += outcome_of(tasks[i]);
    return taken > 0;
  }

  Window window_;
  std::uint64_t first_task_ = static_cast<std::uint64_t>(own_rank()) << 40;
  std::uint64_t next_task_ = first_task_;
  std::uint64_t outcomes_ = 0;
};

}  // namespace

double time_work_stealing(const Options& options) {
  Worker worker(options.window);
  const Timing timing = time_all_ranks(options.seconds_per_row, [&worker] { worker.run_round(); });
  worker.check();
  return timing.seconds_each;
}

}  // namespace bench
