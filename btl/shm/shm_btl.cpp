#include "btl/shm/shm_btl.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <fstream>

namespace farside {
namespace {

using namespace std::chrono_literals;

// Short frames let the reader start while the writer is still packing.
constexpr FrameLimits kLimits{.largest = 32 * kKiB - kCacheLine, .batch = 1 * kKiB};
constexpr int kFramesPerPoll = 8;
// Two ranks that copy to each other do not keep exact step.
constexpr uint32_t kCopiesAlone = 16;
// Several round trips, so that a peer that polls is seldom taken to be away.
constexpr auto kLookInterval = 8us;
constexpr auto kLookIntervalOnSharedCores = 200us;
constexpr auto kDeadWriterInterval = 100ms;

uint64_t host_identity() {
  std::string boot;
  std::ifstream file("/proc/sys/kernel/random/boot_id");
  // Without /proc all look alike, and those on other hosts turn out not to be reachable.
  if (!file && errno != ENOENT && errno != EACCES) fail_call(Fault::other, "identify this host");
  file.exceptions(std::ios::badbit);
  file >> boot;
  struct stat network {};
  stat("/proc/self/ns/net", &network);
  return std::hash<std::string>()(text(boot, network.st_ino));
}

Mailbox* own_mailbox() {
  static auto* const mailbox = new (SharedHeap::of_process().allocate_for_messages(sizeof(Mailbox))) Mailbox;
  return mailbox;
}

}  // namespace

ShmEndpoint::ShmEndpoint(ShmBtl& btl, Introductions::Caller caller, bool try_cross_memory)
    : Endpoint(kLimits),
      btl_(btl),
      neighbour_(caller.card, std::move(caller.link), caller.pid),
      cross_memory_(try_cross_memory && neighbour_.allows_cross_memory()),
      ring_(neighbour_.mailbox().ring, neighbour_.mailbox().slots, kLimits.largest) {}

void ShmEndpoint::abandon(std::string reason) {
  break_down(std::move(reason));
  backlog_.clear();
}

void ShmEndpoint::send(MessagePtr message) {
  if (!failure().empty()) return;
  if (!backlog_.empty() || !ring_.try_write(message->head(), message->payload())) {
    backlog_.push_back(std::move(message));
    drain_backlog();
  }
  if (peer_is_away()) neighbour_.ring_doorbell();
  next_look_.reset();
  if (!watched_) btl_.watched_.push_back(this);
  watched_ = true;
}

bool ShmEndpoint::begin_long_copy() {
  btl_.mailbox_->long_copies.fetch_add(1, std::memory_order_relaxed);
  const uint32_t begun = neighbour_.mailbox().long_copies.load(std::memory_order_relaxed);
  if (std::exchange(long_copies_seen_, begun) != begun) copies_to_do_alone_ = kCopiesAlone;
  return copies_to_do_alone_ == 0 || --copies_to_do_alone_ == 0;
}

int ShmEndpoint::drain_backlog() {
  int written = 0;
  for (; !backlog_.empty() && ring_.try_write(backlog_.front()->head(), backlog_.front()->payload()); ++written) {
    backlog_.pop_front();
    next_look_.reset();
  }
  return written;
}

bool ShmEndpoint::watch(Clock::time_point now) {
  if (next_look_ && now < *next_look_) return true;
  const auto interval = cores_are_shared.load(std::memory_order_relaxed) ? kLookIntervalOnSharedCores : kLookInterval;
  if (!std::exchange(next_look_, now + interval)) return true;
  const bool is_working = ring_.reader_is_working();
  if (ring_.is_all_read() && backlog_.empty()) return false;
  if (is_working || neighbour_.mailbox().yielding.load(std::memory_order_relaxed) > 0) return true;
  neighbour_.mailbox().away.store(true, std::memory_order_relaxed);
  neighbour_.ring_doorbell();
  return !backlog_.empty();
}

ShmBtl::ShmBtl(Receiver& receiver, bool try_cross_memory)
    : receiver_(receiver),
      try_cross_memory_(try_cross_memory),
      arena_(SharedHeap::of_process().arena()),
      mailbox_(own_mailbox()),
      card_{.process = random_word(),
            .host = host_identity(),
            .socket = random_word(),
            .password = random_word(),
            .directory = RemoteAddress::of(&arena_.directory()),
            .mailbox = RemoteAddress::of(mailbox_),
            .holder = kOwnHolder},
      introductions_(card_),
      ring_(mailbox_->ring, mailbox_->slots) {
  mailbox_->process = card_.process;
}

// Teams may keep the endpoints for longer than the messages' pool lasts.
ShmBtl::~ShmBtl() {
  for (ShmEndpoint* endpoint : watched_) endpoint->backlog_.clear();
  mailbox_->process = 0;
}

void ShmBtl::take_introductions() {
  while (std::optional<Introductions::Caller> caller = introductions_.take()) {
    const uint64_t process = caller->card.process;
    if (!endpoints_.contains(process))
      endpoints_.emplace(process, make_ref<ShmEndpoint>(*this, std::move(*caller), try_cross_memory_));
  }
}

Ref<ShmEndpoint> ShmBtl::endpoint(const ShmCard& card) const {
  const auto known = endpoints_.find(card.process);
  return known == endpoints_.end() ? Ref<ShmEndpoint>() : known->second;
}

void ShmBtl::forget_departed() {
  ring_.outlive_dead_writer();  // While it is still known.
  std::erase_if(endpoints_, [](const auto& entry) {
    const auto& [process, endpoint] = entry;
    if (!endpoint->has_one_owner() || endpoint->watched_) return false;
    return endpoint->neighbour_.mailbox().process != process || endpoint->neighbour_.has_ended();
  });
}

void ShmBtl::ring_own_doorbell() const { send(arena_.link().descriptor(), "", 1, MSG_NOSIGNAL); }

void ShmBtl::answer_doorbell() const {
  std::array<mmsghdr, 16> rings{};
  recvmmsg(wake_descriptor(), rings.data(), rings.size(), 0, nullptr);
  mailbox_->rung.exchange(false);
}

int ShmBtl::poll() {
  if (mailbox_->away.load(std::memory_order_relaxed) && !on_progress_thread) {
    mailbox_->away.store(false, std::memory_order_relaxed);
  }
  // After a lone frame, a look at the next slot would be a cache miss on the way back to the application.
  const int most = had_frame_ ? kFramesPerPoll : 1;
  int events = 0;
  while (events < most && ring_.try_read([&](Bytes frame) { receiver_.receive({frame, {}}); })) ++events;
  had_frame_ = events > 0;
  for (ShmEndpoint* endpoint : watched_) events += endpoint->drain_backlog();
  return events;
}

void ShmBtl::keep_time(Clock::time_point now) {
  std::erase_if(watched_, [&](ShmEndpoint* endpoint) { return !(endpoint->watched_ = endpoint->watch(now)); });
  if (now < next_look_at_writers_) return;
  next_look_at_writers_ = now + kDeadWriterInterval;
  ring_.outlive_dead_writer();
}

}  // namespace farside
