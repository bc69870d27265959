#include "common/memory/huge_pages.hpp"

#include <algorithm>
#include <fstream>
#include <thread>

#include "common/memory/pages.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

constexpr int kCollapse = 25;       // MADV_COLLAPSE of Linux 6.1, which glibc 2.36 lacks.
constexpr int kPopulateWrite = 23;  // Likewise.
// The kernel refuses a page that is busy for a moment just as one that is pinned.
constexpr uint8_t kTries = 8;
// Short-lived memory would not repay the copy.
constexpr Clock::duration kCollapseInterval = 250ms;
// In each interval, since the thread mostly shares the rank's core.
constexpr Clock::duration kCollapseTime = kCollapseInterval / 20;
constexpr Clock::duration kShortestPause = 250us;
constexpr Clock::duration kLongestPause = 4s;
// A fill is under way if it gets this much further without a gap, in this time.
constexpr size_t kLeastProgress = 256 * kKiB;
constexpr Clock::duration kPatience = 30ms;
constexpr size_t kMostAhead = 32 * kMiB;

std::span<std::byte> span_at(uint64_t address, size_t bytes) { return {RemoteAddress(address).own_pointer(), bytes}; }

bool advise(uint64_t address, size_t bytes, int advice) {
  return madvise(RemoteAddress(address).own_pointer(), bytes, advice) == 0;
}

// One page tells most sparse ranges, at a tenth of the cost.
bool is_dense(uint64_t address) {
  const std::span<std::byte> huge_page = span_at(address, huge_page_size());
  return touched_prefix(huge_page.last(page_size())) > 0 && touched_prefix(huge_page) == huge_page.size();
}

bool is_large(const Mapping& chunk) { return chunk.size() >= 2 * huge_page_size(); }
uint64_t key_of(const Mapping& chunk) { return chunk.range().end() - chunk.size() % huge_page_size(); }

}  // namespace

HugePages& HugePages::of_process() {
  static auto* const only = new HugePages;
  return *only;
}

// The setting for private memory counts.
HugePages::HugePages() {
  std::ifstream setting("/sys/kernel/mm/transparent_hugepage/enabled");
  setting.exceptions(std::ios::badbit);
  for (std::string word; setting >> word;) {
    if (word == "[always]") policy_ = Policy::always;
    if (word == "[madvise]") policy_ = Policy::on_request;
  }
}

// Waits for one collapse at most.
std::unique_lock<std::mutex> HugePages::interrupt() {
  ++waiters_;
  std::unique_lock guard(mutex_);
  --waiters_;
  return guard;
}

std::unique_lock<std::mutex> HugePages::take_turn() {
  while (waiters_.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
  return std::unique_lock(mutex_);
}

void HugePages::watch(const Mapping& chunk, bool may_fill_ahead) noexcept {
  if (policy_ == Policy::never || !is_large(chunk)) return;
  if (policy_ == Policy::always) chunk.advise(MADV_HUGEPAGE);  // For kernels with shmem_enabled=advise.
  const std::unique_lock guard = interrupt();
  attempt([&] {
    chunks_[key_of(chunk)] = {chunk.range().start.value(), std::vector(chunk.size() / huge_page_size(), Page{kTries}),
                              may_fill_ahead, ++watches_, Clock::now()};
  });
  if (std::exchange(pause_, kShortestPause) > 4 * kShortestPause) news_.notify_one();
  if (has_thread_) return;
  // Not a std::thread, which would call free() and so make glibc reserve 64 MiB of addresses for it.
  const SignalsBlocked blocked;
  pthread_t thread{};
  const auto body = [](void* self) -> void* { return static_cast<HugePages*>(self)->run(), nullptr; };
  has_thread_ = pthread_create(&thread, nullptr, body, this) == 0;
  if (has_thread_) pthread_detach(thread);
}

void HugePages::forget(const Mapping& chunk) {
  if (!is_large(chunk)) return;
  const std::unique_lock guard = interrupt();
  chunks_.erase(key_of(chunk));
}

void HugePages::collapse(AddressRange range) {
  if (range.size >= huge_page_size())
    look_between(round_up(range.start.value(), huge_page_size()), range.end(), Clock::time_point::max(),
                 Clock::time_point::max());
}

HugePages::Outcome HugePages::look_between(uint64_t start, uint64_t end, Clock::time_point collapse_before,
                                           Clock::time_point deadline) {
  const size_t step = huge_page_size();
  Outcome outcome;
  for (uint64_t at = start;; at += step) {
    const std::unique_lock guard = take_turn();
    const auto found = chunks_.upper_bound(at);
    if (found == chunks_.end()) return outcome;
    Chunk& chunk = found->second;
    at = std::max(at, chunk.start);
    if (at + step > end) return outcome;
    Page& page = chunk.page_at(at);
    if (page.tries_left == 0) continue;
    outcome.is_complete = false;
    const bool collapses = chunk.since < collapse_before && (!outcome.has_collapsed || Clock::now() < deadline);
    const bool was_dense = page.is_dense;
    if (was_dense && !collapses) continue;
    page.is_dense = is_dense(at);
    if (!page.is_dense) continue;
    if (!was_dense && chunk.may_fill_ahead) outcome.front = {at + step, chunk.serial};
    if (!collapses) continue;
    page.tries_left = advise(at, step, kCollapse) || errno == EINVAL ? 0 : page.tries_left - 1;
    outcome.has_collapsed |= page.tries_left == 0;
  }
}

// Null at the chunk's end, and once it has been freed or renewed.
HugePages::Chunk* HugePages::chunk_of(Front front) {
  const auto found = chunks_.upper_bound(front.address);
  return found != chunks_.end() && found->second.serial == front.serial ? &found->second : nullptr;
}

// Stays ahead of a fill until it stops, or there is a new chunk to look at. Returns whether there was a fill.
bool HugePages::follow(Front front) {
  std::optional<uint64_t> goal;
  bool has_filled = false;
  Clock::time_point last_progress = Clock::now();
  std::unique_lock guard = take_turn();
  for (const uint64_t watches = watches_; watches == watches_; guard = take_turn()) {
    Chunk* chunk = chunk_of(front);
    if (!chunk) break;
    const size_t touched = touched_prefix(span_at(front.address, huge_page_size()));
    const bool is_full = touched == huge_page_size();
    if (is_full) chunk->page_at(front.address).is_dense = true;
    guard.unlock();
    if (is_full) {
      front.address += touched;
    } else if (goal && front.address + touched >= *goal) {
      if (!fill_ahead(front)) break;
      goal = front.address + kLeastProgress;
      has_filled = true;
      last_progress = Clock::now();
    } else {
      if (!goal) goal = front.address + touched + kLeastProgress;
      const Clock::duration waited = Clock::now() - last_progress;
      if (waited > kPatience) break;
      std::this_thread::sleep_for(std::max(kShortestPause, waited / 4));
    }
  }
  return has_filled;
}

// By no more than is dense behind the front, so that a sparse window stays sparse. Moves the front.
bool HugePages::fill_ahead(Front& front) {
  const size_t step = huge_page_size();
  const std::unique_lock guard = take_turn();
  Chunk* chunk = chunk_of(front);
  // The fill may be another rank's, or that of a thread on another node.
  if (!chunk || !is_on_this_node(span_at(front.address - page_size(), page_size()))) return false;
  size_t behind = 0;
  while (behind < kMostAhead && behind < front.address - chunk->start &&
         chunk->page_at(front.address - behind - step).is_dense)
    behind += step;
  // The front's own page is in the middle of a fault, and the kernel would refuse it.
  const uint64_t first = front.address + step;
  const uint64_t end = std::min(first + behind, chunk->end());
  if (end <= first) return false;
  // The kernel collapses nothing that is wholly empty.
  for (uint64_t at = first; at < end; at += step) advise(at, page_size(), kPopulateWrite);
  const bool is_huge = advise(first, end - first, kCollapse);
  if (!is_huge && errno != EAGAIN) chunk->may_fill_ahead = false;
  for (; front.address < end; front.address += step) {
    Page& page = chunk->page_at(front.address);
    page.is_dense = true;
    if (is_huge && front.address >= first) page.tries_left = 0;
  }
  return chunk->may_fill_ahead;
}

void HugePages::run() {
  pthread_setname_np(pthread_self(), "farside-pages");
  Clock::time_point last_collapse = Clock::now();
  for (std::unique_lock guard(mutex_); has_thread_;) {
    news_.wait_for(guard, pause_);
    const uint64_t watches = watches_;
    guard.unlock();
    const Clock::time_point now = Clock::now();
    const bool collapses = now - last_collapse >= kCollapseInterval;
    if (collapses) last_collapse = now;
    const Outcome outcome = look_between(0, UINT64_MAX, collapses ? now - kCollapseInterval : Clock::time_point::min(),
                                         now + kCollapseTime);
    const Clock::duration took = Clock::now() - now;
    const bool has_filled = outcome.front.serial != 0 && follow(outcome.front);
    guard.lock();
    has_thread_ = watches != watches_ || !outcome.is_complete;
    pause_ = has_filled ? kShortestPause : pause_ + pause_ / 2;
    // Looking at a large sparse window must not take much of a core.
    pause_ = std::min(std::max(pause_, collapses ? 0s : 8 * took),
                      outcome.has_collapsed ? kCollapseInterval : kLongestPause);
  }
}

}  // namespace farside
