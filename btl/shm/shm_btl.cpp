#include "btl/shm/shm_btl.hpp"

#include <fcntl.h>

#include <bit>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <tuple>

namespace farside {
namespace {

using namespace std::chrono_literals;

// Short frames let the reader start while the writer is still packing.
constexpr FrameLimits kLimits{.largest = 32 * kKiB - kCacheLine, .batch = 1 * kKiB};
constexpr size_t kSmallestRing = 128 * kKiB;
constexpr size_t kLargestRing = 256 * kKiB;
// Two ranks that copy to each other do not keep exact step.
constexpr uint32_t kCopiesAlone = 16;
constexpr size_t kRingBudget = 8 * kMiB;
// Several round trips, so that a peer that polls is seldom taken to be away.
constexpr auto kLookInterval = 8us;
constexpr auto kLookIntervalOnSharedCores = 200us;

// A pipe, because it can be opened through /proc and an eventfd cannot.
std::array<File, 2> make_doorbell() {
  std::array<int, 2> ends{-1, -1};
  std::ignore = pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK);
  return {File(ends[0], "create a pipe"), File(ends[1], "create a pipe")};
}

uint64_t host_identity() {
  std::string boot;
  std::ifstream file("/proc/sys/kernel/random/boot_id");
  // Without /proc, no neighbour can be reached anyway.
  if (!file && errno != ENOENT && errno != EACCES) fail_call(Fault::other, "identify this host");
  file.exceptions(std::ios::badbit);
  file >> boot;
  std::error_code unreadable;
  const std::filesystem::path pids = std::filesystem::read_symlink("/proc/self/ns/pid", unreadable);
  return std::hash<std::string>()(text(boot, pids.native(), geteuid()));
}

std::span<std::byte> slots_of(RingHeader& header) {
  return {reinterpret_cast<std::byte*>(&header + 1), header.capacity};
}

}  // namespace

ShmEndpoint::ShmEndpoint(ShmBtl& btl, const ShmCard& card, bool try_cross_memory)
    : Endpoint(kLimits),
      btl_(btl),
      neighbour_(card),
      cross_memory_(try_cross_memory && neighbour_.allows_cross_memory()) {}

void ShmEndpoint::connect() {
  const size_t capacity = std::clamp(std::bit_floor(kRingBudget / btl_.endpoints_.size()), kSmallestRing, kLargestRing);
  ring_memory_ = make_in_shared_memory<RingHeader>("ring", capacity);
  ring_memory_->capacity = capacity;
  ring_.emplace(ring_memory_->progress, slots_of(*ring_memory_));

  Mailbox& mailbox = neighbour_.mailbox();
  const std::lock_guard guard(mailbox.lock);
  ring_memory_->previous = mailbox.newest_ring;
  mailbox.newest_ring = {btl_.card_.process, RemoteAddress::of(ring_memory_.get())};
  mailbox.rings.fetch_add(1);
}

void ShmEndpoint::send(MessagePtr message) {
  if (!ring_) connect();
  if (!backlog_.empty() || !ring_->try_write(message->head(), message->payload())) {
    backlog_.push_back(std::move(message));
    drain_backlog();
  }
  if (peer_is_away()) neighbour_.ring_doorbell();
  next_look_.reset();
  if (!std::exchange(watched_, true)) btl_.watched_.push_back(this);
}

bool ShmEndpoint::begin_long_copy() {
  btl_.mailbox_->long_copies.fetch_add(1, std::memory_order_relaxed);
  const uint32_t begun = neighbour_.mailbox().long_copies.load(std::memory_order_relaxed);
  if (std::exchange(long_copies_seen_, begun) != begun) copies_to_do_alone_ = kCopiesAlone;
  return copies_to_do_alone_ == 0 || --copies_to_do_alone_ == 0;
}

int ShmEndpoint::drain_backlog() {
  int written = 0;
  for (; !backlog_.empty() && ring_->try_write(backlog_.front()->head(), backlog_.front()->payload()); ++written) {
    backlog_.pop_front();
    next_look_.reset();
  }
  return written;
}

bool ShmEndpoint::watch(Clock::time_point now) {
  if (next_look_ && now < *next_look_) return true;
  const auto interval = cores_are_shared.load(std::memory_order_relaxed) ? kLookIntervalOnSharedCores : kLookInterval;
  if (!std::exchange(next_look_, now + interval)) return true;
  const RingWriter::Reader reader = ring_->look_at_reader();
  if (reader == RingWriter::Reader::stalled) {
    if (neighbour_.mailbox().yielding.load(std::memory_order_relaxed) > 0) return true;
    neighbour_.mailbox().away.store(true, std::memory_order_relaxed);
    neighbour_.ring_doorbell();
  }
  return reader == RingWriter::Reader::working || !backlog_.empty();
}

ShmBtl::ShmBtl(Receiver& receiver, bool try_cross_memory)
    : receiver_(receiver),
      try_cross_memory_(try_cross_memory),
      doorbell_(make_doorbell()),
      mailbox_(make_in_shared_memory<Mailbox>("mailbox")),
      card_{.process = random_word(),
            .host = host_identity(),
            .arena = SharedHeap::of_process().arena().range(),
            .mailbox = RemoteAddress::of(mailbox_.get()),
            .pid = getpid(),
            .arena_descriptor = SharedHeap::of_process().arena().descriptor(),
            .doorbell_descriptor = doorbell_[1].descriptor()} {
  mailbox_->process = card_.process;
}

ShmEndpoint& ShmBtl::endpoint(const ShmCard& card) {
  if (const auto known = endpoints_.find(card.process); known != endpoints_.end()) return *known->second;
  return *endpoints_.emplace(card.process, make_ref<ShmEndpoint>(*this, card, try_cross_memory_)).first->second;
}

void ShmBtl::ring_own_doorbell() const { std::ignore = write(doorbell_[1].descriptor(), "", 1); }

void ShmBtl::answer_doorbell() const {
  std::array<char, 64> rings{};
  std::ignore = read(wake_descriptor(), rings.data(), rings.size());
  mailbox_->rung.exchange(false);
}

int ShmBtl::poll() {
  if (mailbox_->away.load(std::memory_order_relaxed) && !on_progress_thread) {
    mailbox_->away.store(false, std::memory_order_relaxed);
  }
  if (mailbox_->rings.load(std::memory_order_relaxed) != inbound_.size()) adopt_new_rings();

  int events = 0;
  for (Inbound& inbound : inbound_) {
    // One frame each: a look at the slot after it would be a cache miss on the way back to the application.
    events += inbound.ring.try_read([&](Bytes frame) { receiver_.receive({frame, {}}); }) ? 1 : 0;
  }
  for (ShmEndpoint* endpoint : watched_) events += endpoint->drain_backlog();
  return events;
}

void ShmBtl::keep_time(Clock::time_point now) {
  std::erase_if(watched_, [&](ShmEndpoint* endpoint) { return !(endpoint->watched_ = endpoint->watch(now)); });
}

void ShmBtl::adopt_new_rings() {
  std::unique_lock guard(mailbox_->lock);
  const uint32_t rings = mailbox_->rings.load();
  RingName name = mailbox_->newest_ring;
  guard.unlock();

  std::vector<Inbound> adopted;
  while (inbound_.size() + adopted.size() < rings) {
    Neighbour& sender = endpoints_.at(name.process)->neighbour();
    Ref<Segment> segment = sender.map({name.address, sizeof(RingHeader) + kLargestRing});
    auto& header = *reinterpret_cast<RingHeader*>(segment->locate(name.address));
    adopted.push_back({RingReader(header.progress, slots_of(header)), std::move(segment)});
    name = header.previous;
  }
  inbound_.insert(inbound_.end(), adopted.begin(), adopted.end());
}

}  // namespace farside
