#include "osc/fabric.hpp"

#include <algorithm>

#include "btl/ucx/ucx_btl.hpp"
#include "btl/verbs/verbs_btl.hpp"
#include "common/trace.hpp"
#include "osc/executor.hpp"
#include "osc/host.hpp"
#include "osc/outbox.hpp"

namespace farside {
namespace {

// Where a poll makes no system call.
constexpr unsigned kPollsPerClockReading = 16;
// After a frame or a request, this many polls come in bursts.
constexpr unsigned kEagerPolls = 128;
constexpr unsigned kPollsPerHostCall = 12;
// Operations on one peer must not hold back the batch for another for ever.
constexpr unsigned kMostDeferringPolls = 1024;

}  // namespace

Fabric::Fabric(const Settings& settings)
    : Counted("fabric"),
      settings_(settings),
      shm_(std::make_unique<ShmBtl>(receiver(), settings.cross_memory)),
      btls_{shm_.get()} {}

Fabric::~Fabric() {
  shut_down();
  summary.print();
}

void Fabric::shut_down() {
  thread_.reset();
  inboxes_.clear();
  btls_.clear();
  for (const auto& [choice, btl] : std::exchange(networks_, {})) {
    if (!trace::enabled(trace::Topic::summary)) continue;
    const RdmaCounters counted = btl->counters();
    trace::line("btl ", name_of(choice), ": sends ", counted.sends, " writes ", counted.writes, " reads ",
                counted.reads, " atomics ", counted.atomics, " completions ", counted.completions);
  }
  shm_.reset();
}

bool Fabric::try_lock() {
  if (lock_.try_lock()) return true;
  last_poll_.store(Clock::now(), std::memory_order_relaxed);  // Asks the progress thread to step back.
  return false;
}

void Fabric::lock() {
  if (!try_lock()) lock_.lock();
}

void Fabric::unlock() {
  const bool wakes = (!had_traffic_ || sleeps_without_timeout_) && thread_ && needs_watching() && note_traffic();
  lock_.unlock();
  if (wakes) shm_->ring_own_doorbell();
}

// Whether something would be left undone if the application made no further call.
[[gnu::noinline]] bool Fabric::needs_watching() {
  const bool network_may_not_wake = had_traffic_ && !networks_.empty();
  return std::exchange(posted_rdma_, false) || network_may_not_wake || !agenda_.holding.empty() ||
         !agenda_.parked.empty() || shm_->prepare_to_sleep() != Btl::Rest::until_woken;
}

int Fabric::poll() {
  if (listeners_.load(std::memory_order_relaxed) == 0 || !try_lock()) return 0;
  const int events = poll_under_lock();
  return events + unlock_and_complete();
}

int Fabric::poll_for_host() {
  if (listeners_.load(std::memory_order_relaxed) == 0 || !try_lock()) return 0;
  const bool is_issuing = agenda_.is_issuing() && ++deferring_polls_ % kMostDeferringPolls != 0;
  const bool only_serves = ++agenda_.host_polls_since_command > kEagerPolls;
  if (agenda_.host_polls_since_command == 1) eager_polls_ = agenda_.holds_request ? kEagerPolls : 0;
  int events = poll_under_lock(is_issuing);
  for (unsigned i = 1; i < kPollsPerHostCall && events == 0 && eager_polls_ > 0; ++i, --eager_polls_)
    events = poll_under_lock();
  if (events > 0) eager_polls_ = only_serves ? kEagerPolls : 0;
  return events + unlock_and_complete();
}

int Fabric::poll_under_lock(bool holds_batches) {
  std::optional<Clock::time_point> now;
  if (!networks_.empty() || ++polls_ % kPollsPerClockReading == 0)
    last_poll_.store(now.emplace(Clock::now()), std::memory_order_relaxed);
  const int events = holds_batches ? poll_btls(now) : serve(now);
  if (now && *now - last_watch_ > kWatchInterval) watch_windows(*now);
  if (events > 0) had_traffic_ = true;
  return events;
}

// Completing a request can run any code of the host, so that is done outside the lock.
int Fabric::unlock_and_complete() {
  int completed = 0;
  for (; !agenda_.finished.empty(); ++completed) {
    const auto [request, refused, lost] = agenda_.finished.front();
    agenda_.finished.pop_front();
    unlock();
    host::complete(request, refused || lost ? std::optional(lost ? Fault::other : Fault::range) : std::nullopt);
    lock();
  }
  unlock();
  return completed;
}

int Fabric::serve(std::optional<Clock::time_point> now) noexcept {
  keep_failure_of([&] {
    for (; !agenda_.holding.empty(); agenda_.holding.pop_back()) agenda_.holding.back()->release_held();
    agenda_.holds_request = false;
  });
  return poll_btls(now);
}

int Fabric::poll_btls(std::optional<Clock::time_point> now) noexcept {
  int events = 0;
  keep_failure_of([&] {
    if (now) {
      for (Btl* btl : btls_) btl->keep_time(*now);
    }
    for (Btl* btl : btls_) events += btl->poll();
    if (!agenda_.parked.empty()) events += resume_parked();
  });
  return events;
}

// A program that waits for a request does so in the host, where no window sees it.
void Fabric::watch_windows(Clock::time_point now) noexcept {
  last_watch_ = now;
  keep_failure_of([&] {
    for (const auto& [token, inbox] : inboxes_) inbox->watch(now);
  });
}

int Fabric::resume_parked() {
  int finished = 0;
  for (Executor* executor : agenda_.parked) finished += executor->resume();
  std::erase_if(agenda_.parked, [](const Executor* executor) { return !executor->is_parked(); });
  return finished;
}

Inbox* Fabric::inbox_for(const std::optional<FrameHeader>& header) const {
  const auto inbox = header ? inboxes_.find(header->token) : inboxes_.end();
  return inbox != inboxes_.end() ? inbox->second : nullptr;
}

void Fabric::receive(Frame frame) noexcept {
  FrameReader reader(frame);
  const std::optional<FrameHeader> header = reader.read<FrameHeader>();
  if (Inbox* inbox = inbox_for(header)) deliver(*inbox, *header, reader.rest());
}

std::byte* Fabric::place_for(Bytes head, size_t payload) noexcept {
  FrameReader reader({head, {}});
  const std::optional<FrameHeader> header = reader.read<FrameHeader>();
  const Inbox* inbox = inbox_for(header);
  return inbox ? inbox->place_for(*header, reader.rest().head, payload) : nullptr;
}

void Fabric::deliver(Inbox& inbox, const FrameHeader& header, Frame body) noexcept {
  keep_failure_of([&] { inbox.receive(header, body); });
}

Btl::Rest Fabric::prepare_to_sleep() {
  // Nobody reports it when a neighbour releases a lock.
  const bool polls_lock = std::any_of(agenda_.parked.begin(), agenda_.parked.end(),
                                      [](const Executor* executor) { return executor->waits_for_lock(); });
  Btl::Rest rest = polls_lock || !agenda_.holding.empty() ? Btl::Rest::briefly : Btl::Rest::until_woken;
  for (Btl* btl : btls_) rest = std::max(rest, btl->prepare_to_sleep());
  return rest;
}

NetworkBtl& Fabric::network(BtlChoice choice) {
  if (const auto open = networks_.find(choice); open != networks_.end()) return *open->second;
  btls_.reserve(btls_.size() + 1);  // No btl may be open without being polled.
  const NetworkSetup setup{receiver(), shm_->card().process, host::watch_unmaps, settings_.tcp_lanes};
  NetworkBtl& btl =
      *networks_.emplace(choice, choice == BtlChoice::ucx ? open_ucx(setup) : open_verbs(setup)).first->second;
  add_btl(btl);
  shm_->ring_own_doorbell();  // The progress thread has one more descriptor to sleep on.
  return btl;
}

BackgroundWork::NetworkDescriptors Fabric::network_descriptors() const {
  NetworkDescriptors descriptors = kNoDescriptors;
  std::transform(networks_.begin(), networks_.end(), descriptors.begin(),
                 [](const auto& network) { return network.second->wake_descriptor(); });
  return descriptors;
}

Ref<Registration> Fabric::try_expose(NetworkBtl& btl, AddressRange memory) {
  try {
    return btl.expose(memory);
  } catch (const Error& error) {
    if (!std::exchange(has_warned_of_registration_, true)) {
      trace::line("peers reach some memory by messages instead of RDMA: ", error.what());
    }
    return {};
  }
}

void Fabric::add_listener() noexcept {
  // The ranks have agreed on the window by now, and it works without the thread. The next window tries again.
  if (settings_.progress_thread && !thread_) {
    const std::optional<Error> error =
        attempt([&] { thread_ = std::make_unique<ProgressThread>(static_cast<BackgroundWork&>(*this), *shm_); });
    if (error && !std::exchange(has_warned_of_thread_, true))
      trace::line("peers are served only during MPI calls, because the progress thread cannot start: ", error->what());
  }
  listeners_.fetch_add(1);
}

void Fabric::check() const {
  if (failure_) fail(failure_->fault(), "while serving a peer: ", failure_->what());
}

}  // namespace farside
