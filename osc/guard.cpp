#include "osc/guard.hpp"

#include <sched.h>

namespace farside {
namespace {

// The host's progress costs more than ours, and may yield.
constexpr unsigned kRoundsPerHostProgress = 64;
// Longer than a round trip; after it, the rank that we wait for may well need this core.
constexpr auto kSpinTime = std::chrono::microseconds(60);

}  // namespace

void Guard::require_alive(const Endpoint& peer) {
  if (!peer.failure().empty()) fail(Fault::other, "a peer is unreachable: ", peer.failure());
}

[[gnu::noinline]] void Guard::pause(Patience& patience, const Endpoint* peer) {
  if (locks_) fabric_.check();
  if (peer) require_alive(*peer);
  release();
  if (++patience.rounds % kRoundsPerHostProgress != 0 && !patience.yields) {
    fabric_.poll();
  } else {
    const bool was_idle = fabric_.poll() == 0;
    host::progress();
    const Clock::time_point now = Clock::now();
    if (patience.rounds == kRoundsPerHostProgress || !was_idle) patience.since = now;
    patience.yields = now - patience.since > kSpinTime;
    if (patience.yields) sched_yield();
  }
  acquire();
}

}  // namespace farside
