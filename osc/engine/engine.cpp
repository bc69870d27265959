#include "osc/engine/engine.hpp"

#include <algorithm>

#include "common/trace.hpp"
#include "osc/engine/ompi.hpp"
#include "osc/message/outbox.hpp"

namespace farside {
namespace {

// Where a poll makes no system call.
constexpr unsigned kPollsPerClockReading = 16;
// Operations on one peer must not hold back the batch for another for ever.
constexpr unsigned kMostDeferringPolls = 1024;

}  // namespace

Engine::Engine(const Settings& settings)
    : Counted("engine"),
      settings_(settings),
      transports_(std::make_unique<Transports>(static_cast<Receiver&>(*this), settings_)) {}

Engine::~Engine() {
  shut_down();
  summary.print();
}

void Engine::shut_down() {
  thread_.reset();
  inboxes_.clear();
  transports_.reset();
}

bool Engine::try_lock() {
  if (lock_.try_lock()) return true;
  last_poll_.store(Clock::now(), std::memory_order_relaxed);  // Asks the progress thread to step back.
  return false;
}

void Engine::lock() {
  if (!try_lock()) lock_.lock();
}

void Engine::unlock() {
  const bool wakes = (!had_traffic_ || sleeps_without_timeout_) && thread_ && needs_watching() && note_traffic();
  lock_.unlock();
  if (wakes) shm().ring_own_doorbell();
}

// Whether something would be left undone if the application made no further call.
[[gnu::noinline]] bool Engine::needs_watching() {
  const bool network_may_not_wake = had_traffic_ && transports_->has_network();
  return std::exchange(posted_rdma_, false) || network_may_not_wake || !agenda_.holding.empty() ||
         !agenda_.parked.empty() || shm().prepare_to_sleep() != Btl::Rest::until_woken;
}

int Engine::poll() {
  if (listeners_.load(std::memory_order_relaxed) == 0 || !try_lock()) return 0;
  const int events = poll_under_lock();
  return events + unlock_and_complete();
}

int Engine::poll_for_ompi() {
  if (listeners_.load(std::memory_order_relaxed) == 0 || !try_lock()) return 0;
  const bool is_issuing = agenda_.is_issuing() && ++deferring_polls_ % kMostDeferringPolls != 0;
  ++agenda_.ompi_polls_since_command;
  const int events = poll_under_lock(is_issuing);
  return events + unlock_and_complete();
}

int Engine::poll_under_lock(bool holds_batches) {
  std::optional<Clock::time_point> now;
  if (transports_->has_network() || ++polls_ % kPollsPerClockReading == 0)
    last_poll_.store(now.emplace(Clock::now()), std::memory_order_relaxed);
  const int events = holds_batches ? poll_btls(now) : serve(now);
  if (now && *now - last_watch_ > kWatchInterval) watch_windows(*now);
  if (events > 0) had_traffic_ = true;
  return events;
}

// Completing a request can run any code of Open MPI, so that is done outside the lock.
int Engine::unlock_and_complete() {
  int completed = 0;
  for (; !agenda_.finished.empty(); ++completed) {
    const auto [request, refused, lost] = agenda_.finished.front();
    agenda_.finished.pop_front();
    unlock();
    ompi::complete(request, refused || lost ? std::optional(lost ? Fault::other : Fault::range) : std::nullopt);
    lock();
  }
  unlock();
  return completed;
}

int Engine::serve(std::optional<Clock::time_point> now) noexcept {
  for (; !agenda_.holding.empty(); agenda_.holding.pop_back()) {
    Outbox& outbox = *agenda_.holding.back();
    on_behalf_of(outbox.token(), [&] { outbox.release_held(); });
  }
  agenda_.holds_request = false;
  return poll_btls(now);
}

int Engine::poll_btls(std::optional<Clock::time_point> now) noexcept {
  int events = 0;
  try {
    events = transports_->poll(now);
  } catch (...) {
    failure_ = current_error();
  }
  return agenda_.parked.empty() ? events : events + resume_parked();
}

// A program that waits for a request does so in Open MPI, where no window sees it.
void Engine::watch_windows(Clock::time_point now) noexcept {
  last_watch_ = now;
  for (const auto& entry : inboxes_) on_behalf_of(entry.first, [&] { entry.second->watch(now); });
}

int Engine::resume_parked() {
  int finished = 0;
  // By index, since one may park another.
  for (size_t i = 0; i < agenda_.parked.size(); ++i)  // NOLINT(modernize-loop-convert)
    on_behalf_of(agenda_.parked[i]->token(), [&] { finished += agenda_.parked[i]->resume(); });
  std::erase_if(agenda_.parked, [](Parked* parked) { return parked->leaves_agenda(); });
  return finished;
}

Inbox* Engine::inbox_for(uint64_t token) const {
  const auto inbox = inboxes_.find(token);
  return inbox != inboxes_.end() ? inbox->second : nullptr;
}

void Engine::receive(Frame frame) noexcept {
  FrameReader reader(frame);
  if (const std::optional<FrameHeader> header = reader.read<FrameHeader>()) deliver(*header, reader.rest());
}

std::byte* Engine::place_for(Bytes head, size_t payload) noexcept {
  FrameReader reader({head, {}});
  const std::optional<FrameHeader> header = reader.read<FrameHeader>();
  const Inbox* inbox = header ? inbox_for(header->token) : nullptr;
  return inbox ? inbox->place_for(*header, reader.rest().head, payload) : nullptr;
}

void Engine::deliver(const FrameHeader& header, Frame body) noexcept {
  if (Inbox* inbox = inbox_for(header.token)) on_behalf_of(header.token, [&] { inbox->receive(header, body); });
}

LazyLock& Engine::lazy_lock(bool threaded) {
  thread_local LazyLock own;
  return threaded ? own : lazy_lock_;
}

bool Engine::confirm(const LazyLock& lock) {
  Inbox* inbox = inbox_for(lock.token);
  return !inbox || inbox->confirm(lock);
}

Btl::Rest Engine::prepare_to_sleep() {
  // Nobody reports it when a neighbour releases a lock.
  const bool polls_lock = std::any_of(agenda_.parked.begin(), agenda_.parked.end(),
                                      [](const Parked* parked) { return parked->needs_polling(); });
  const Btl::Rest rest = polls_lock || !agenda_.holding.empty() ? Btl::Rest::briefly : Btl::Rest::until_woken;
  return std::max(rest, transports_->prepare_to_sleep());
}

void Engine::add_listener() noexcept {
  // The ranks have agreed on the window by now, and it works without the thread. The next window tries again.
  if (settings_.progress_thread && !thread_) {
    const std::optional<Error> error =
        attempt([&] { thread_ = std::make_unique<ProgressThread>(static_cast<BackgroundWork&>(*this), shm()); });
    if (error && !std::exchange(has_warned_of_thread_, true))
      trace::line("peers are served only during MPI calls, because the progress thread cannot start: ", error->what());
  }
  listeners_.fetch_add(1);
}

void Engine::check() const {
  if (failure_) fail(failure_->fault(), "while serving a peer: ", failure_->what());
}

}  // namespace farside
