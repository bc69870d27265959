#include "osc/engine/guard.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <thread>

namespace farside {
namespace {

using namespace std::chrono_literals;

// Open MPI's progress costs more than ours, and may yield.
constexpr unsigned kRoundsPerOmpiProgress = 64;
// Requests complete, and the progress thread can get the lock, this often.
constexpr unsigned kRoundsPerRelease = 8;
// Longer than a round trip; after it, the rank that we wait for may well need this core.
constexpr auto kSpinTime = 60us;

// Who else wants this thread's core, by what came of giving it away.
class Core {
 public:
  void step_aside(Clock::time_point now, Clock::duration waited) {
    // A yield would lose a whole time slice to a process that computes, while a sleeper gets the core back when it
    // wakes.
    if (now < naps_until_) return std::this_thread::sleep_for(std::min<Clock::duration>(waited / 8, kTimeSlice));
    sched_yield();
    const Clock::duration away = Clock::now() - now;
    if (++yields_ % kYieldsPerCount == 0) count_switches();
    if (away < kTimeSlice) return;
    if (now - std::exchange(last_lost_slice_, now) > 2 * away) return;
    // Bounded, since the process may have been stopped meanwhile.
    naps_until_ = now + away + 32 * std::min<Clock::duration>(away, 8 * kTimeSlice);
    cores_are_shared = false;
  }

 private:
  static constexpr unsigned kYieldsPerCount = 16;
  static constexpr auto kTimeSlice = 1ms;

  void count_switches() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    cores_are_shared = usage.ru_nivcsw - std::exchange(switches_, usage.ru_nivcsw) >= kYieldsPerCount / 4;
  }

  unsigned yields_ = 0;
  long switches_ = 0;
  Clock::time_point last_lost_slice_;
  Clock::time_point naps_until_;
};

thread_local Core core;

}  // namespace

[[gnu::noinline]] std::optional<Clock::time_point> Guard::pause(Patience& patience) {
  if (locks_engine_) engine_.check();
  // Other waiters hand the core on at once, so spinning only holds them up.
  const bool is_shared = cores_are_shared.load(std::memory_order_relaxed);
  if (++patience.rounds % kRoundsPerRelease != 0 && held_ && is_only_thread_ && !patience.yields && !is_shared) {
    engine_.poll_under_lock();
    return {};
  }
  release();
  const bool was_idle = engine_.poll() == 0;
  std::optional<Clock::time_point> now;
  const bool is_due = patience.rounds % kRoundsPerOmpiProgress == 0;
  if (is_due || patience.yields || (patience.rounds > 1 && is_shared)) {
    if (is_due || !is_shared) ompi::progress();
    now = Clock::now();
    if (!patience.since || !was_idle) patience.since = now;
    patience.yields = was_idle && (is_shared || *now - *patience.since > kSpinTime);
    if (patience.yields) {
      // Neighbours then need not wake the progress thread, which would only join the queue for the core.
      if (is_shared) engine_.shm().yielding().fetch_add(1, std::memory_order_relaxed);
      core.step_aside(*now, *now - *patience.since);
      if (is_shared) engine_.shm().yielding().fetch_sub(1, std::memory_order_relaxed);
    }
  }
  acquire();
  return now;
}

}  // namespace farside
