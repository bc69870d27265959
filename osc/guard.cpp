#include "osc/guard.hpp"

#include <sched.h>

namespace farside {
namespace {

// The host's progress costs more than ours, and may yield.
constexpr unsigned kRoundsPerHostProgress = 64;
// Longer than a round trip; after it, the rank that we wait for may well need this core.
constexpr auto kSpinTime = std::chrono::microseconds(60);

}  // namespace

[[gnu::noinline]] std::optional<Clock::time_point> Guard::pause(Patience& patience) {
  if (locks_) fabric_.check();
  release();
  const bool was_idle = fabric_.poll() == 0;
  std::optional<Clock::time_point> now;
  if (++patience.rounds % kRoundsPerHostProgress == 0 || patience.yields) {
    host::progress();
    now = Clock::now();
    if (patience.rounds == kRoundsPerHostProgress || !was_idle) patience.since = *now;
    patience.yields = *now - patience.since > kSpinTime;
    if (patience.yields) sched_yield();
  }
  acquire();
  return now;
}

}  // namespace farside
