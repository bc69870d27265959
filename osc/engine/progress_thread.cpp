#include "osc/engine/progress_thread.hpp"

#include <poll.h>

#include <algorithm>
#include <mutex>

namespace farside {
namespace {

using namespace std::chrono_literals;

// An application that polled this lately is taken to be polling still.
constexpr auto kRecentPoll = 40us;
// The longest that a peer waits when the application turns from polling to computing is about one tick.
constexpr Clock::duration kShortestTick = 50us;
constexpr Clock::duration kLongestTick = 2ms;
constexpr auto kQuietAfter = 10ms;

}  // namespace

ProgressThread::ProgressThread(BackgroundWork& work, const ShmBtl& doorbell)
    : work_(work), doorbell_(doorbell), tick_(kShortestTick) {
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { run(); });
}

ProgressThread::~ProgressThread() {
  stopping_ = true;
  doorbell_.ring_own_doorbell();
  thread_.join();
}

void ProgressThread::run() {
  on_progress_thread = true;
  pthread_setname_np(pthread_self(), "farside");
  while (!stopping_) {
    if (const std::optional<Nap> nap = take_turn()) sleep(*nap);
  }
}

std::optional<ProgressThread::Nap> ProgressThread::take_turn() {
  const std::unique_lock guard(work_.lock_, std::try_to_lock);
  if (!guard) return Nap{};
  const Clock::time_point now = Clock::now();
  const bool application_polls = now - work_.last_poll_.load(std::memory_order_relaxed) < kRecentPoll ||
                                 doorbell_.yielding().load(std::memory_order_relaxed) > 0;
  if (std::exchange(work_.had_traffic_, false) || (was_woken_ && application_polls)) last_traffic_ = now;
  was_woken_ = false;
  work_.sleeps_without_timeout_ = false;

  if (!application_polls && work_.serve(now) > 0) {
    tick_ = kShortestTick;
    return {};
  }
  const bool quiet = now - last_traffic_ > kQuietAfter;
  if (application_polls && !quiet) return Nap{};

  const Btl::Rest rest = work_.prepare_to_sleep();
  if (rest == Btl::Rest::not_now) return application_polls ? std::optional(Nap{}) : std::nullopt;
  work_.sleeps_without_timeout_ = quiet && rest == Btl::Rest::until_woken;
  return Nap{work_.network_descriptor(), !work_.sleeps_without_timeout_};
}

void ProgressThread::sleep(Nap nap) {
  std::array<pollfd, 2> sources{{{doorbell_.wake_descriptor(), POLLIN, 0}, {nap.network, POLLIN, 0}}};
  const timespec timeout{0, std::chrono::nanoseconds(tick_).count()};
  was_woken_ = ppoll(sources.data(), sources.size(), nap.has_timeout ? &timeout : nullptr, nullptr) > 0;
  if (sources[0].revents != 0) doorbell_.answer_doorbell();
  tick_ = nap.has_timeout ? std::min(2 * tick_, kLongestTick) : kShortestTick;
}

}  // namespace farside
