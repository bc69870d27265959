#include "contention.hpp"

#include "epochs.hpp"
#include "result.hpp"
#include "window.hpp"

namespace bench {

namespace {

// The tickets of one rank or thread, on a cache line of their own.
class alignas(64) Drawer {
 public:
  explicit Drawer(const Window& counter) : win_(counter.handle()), at_(counter.start()) {}

  void draw(Draw how) {
    if (how == Draw::fetch_add) fetch_and_add();
    if (how == Draw::compare_swap) compare_and_swap();
    if (how == Draw::get_and_put_under_lock) get_and_put_under_lock();
    ticket_sum_ += ticket_++;
  }

  std::uint64_t ticket_sum() const { return ticket_sum_; }

 private:
  void fetch_and_add() {
    const std::uint64_t one = 1;
    MPI_Fetch_and_op(&one, &ticket_, MPI_UINT64_T, kTarget, at_, MPI_SUM, win_);
    MPI_Win_flush(kTarget, win_);
  }

  void compare_and_swap() {
    std::uint64_t guess = 0;
    do {
      guess = ticket_;
      const std::uint64_t next = guess + 1;
      MPI_Compare_and_swap(&next, &guess, &ticket_, MPI_UINT64_T, kTarget, at_, win_);
      MPI_Win_flush(kTarget, win_);
    } while (ticket_ != guess);
  }

  void get_and_put_under_lock() {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kTarget, 0, win_);
    MPI_Get(&ticket_, 1, MPI_UINT64_T, kTarget, at_, 1, MPI_UINT64_T, win_);
    MPI_Win_flush(kTarget, win_);
    const std::uint64_t next = ticket_ + 1;
    MPI_Put(&next, 1, MPI_UINT64_T, kTarget, at_, 1, MPI_UINT64_T, win_);
    MPI_Win_unlock(kTarget, win_);
  }

  MPI_Win win_;
  MPI_Aint at_;
  // Between draws, a guess at the next.
  std::uint64_t ticket_ = 0;
  std::uint64_t ticket_sum_ = 0;
};

class TicketCounter : public Window {
 public:
  explicit TicketCounter(WindowKind kind) : Window(kind, sizeof(std::uint64_t)) {
    visit_at_target<std::uint64_t>([](std::uint64_t* next) { *next = 0; });
  }

  void check(std::uint64_t tickets, std::uint64_t own_ticket_sum) const {
    bool right = reduce_over_ranks(MPI_SUM, own_ticket_sum) == tickets * (tickets - 1) / 2;
    visit_at_target<std::uint64_t>([&](const std::uint64_t* next) { right &= *next == tickets; });
    require_right_data(right);
  }
};

}  // namespace

double time_ranks_drawing(const Options& options, Draw draw) {
  const TicketCounter counter(options.window);
  Drawer drawer(counter);
  Timing timing{};
  {
    const LockAllEpoch epoch(counter.handle(), draw != Draw::get_and_put_under_lock);
    timing = time_all_ranks(options.seconds_per_row, [&] { drawer.draw(draw); });
  }
  counter.check(timing.iterations * rank_count(), drawer.ticket_sum());
  return timing.seconds_each;
}

double time_threads_drawing(const Options& options) {
  const TicketCounter counter(options.window);
  Drawer drawers[] = {Drawer(counter), Drawer(counter)};
  Timing timing{};
  {
    const LockAllEpoch epoch(counter.handle());
    timing = time_two_threads(options.seconds_per_row, [&](int thread) { drawers[thread].draw(Draw::fetch_add); });
  }
  counter.check(2 * timing.iterations, drawers[0].ticket_sum() + drawers[1].ticket_sum());
  return timing.seconds_each;
}

}  // namespace bench
