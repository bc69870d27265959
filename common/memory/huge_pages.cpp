#include "common/memory/huge_pages.hpp"

#include <algorithm>
#include <fstream>
#include <thread>

#include "common/system.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

constexpr int kCollapse = 25;  // MADV_COLLAPSE of Linux 6.1, which glibc 2.36 lacks.
constexpr uint8_t kTries = 3;
// Short-lived memory would not repay the copy.
constexpr Clock::duration kShortestPause = 250ms;
constexpr Clock::duration kLongestPause = 4s;

bool exists(std::byte* start, size_t bytes) {
  std::array<uint8_t, 512> pages;
  for (size_t done = 0, count = 0; done < bytes; done += count * page_size()) {
    count = std::min(pages.size(), (bytes - done) / page_size());
    if (mincore(start + done, count * page_size(), pages.data()) != 0) return false;
    if (std::any_of(pages.data(), pages.data() + count, [](uint8_t page) { return page % 2 == 0; })) return false;
  }
  return true;
}

// One page tells most sparse ranges, at a tenth of the cost.
bool is_dense(std::byte* huge_page) {
  return exists(huge_page + huge_page_size() - page_size(), page_size()) && exists(huge_page, huge_page_size());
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

void HugePages::watch(const Mapping& chunk) noexcept {
  if (policy_ == Policy::never || !is_large(chunk)) return;
  if (policy_ == Policy::always) chunk.advise(MADV_HUGEPAGE);  // For kernels with shmem_enabled=advise.
  const std::unique_lock guard = interrupt();
  attempt([&] { tries_left_[key_of(chunk)] = std::vector(chunk.size() / huge_page_size(), kTries); });
  has_news_ = true;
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
  tries_left_.erase(key_of(chunk));
}

void HugePages::collapse(AddressRange range) {
  if (range.size >= huge_page_size()) collapse_between(round_up(range.start.value(), huge_page_size()), range.end());
}

HugePages::Outcome HugePages::collapse_between(uint64_t start, uint64_t end) {
  const size_t step = huge_page_size();
  Outcome outcome;
  for (uint64_t at = start;; at += step) {
    while (waiters_.load(std::memory_order_relaxed) > 0) std::this_thread::yield();
    const std::lock_guard guard(mutex_);
    const auto chunk = tries_left_.upper_bound(at);
    if (chunk == tries_left_.end()) return outcome;
    const uint64_t first = chunk->first - chunk->second.size() * step;
    at = std::max(at, first);
    if (at + step > end) return outcome;
    uint8_t& tries = chunk->second[(at - first) / step];
    if (tries == 0) continue;
    outcome.is_complete = false;
    std::byte* page = RemoteAddress(at).own_pointer();
    if (!is_dense(page)) continue;
    tries = madvise(page, step, kCollapse) == 0 || errno == EINVAL ? 0 : tries - 1;
    outcome.has_collapsed = true;
  }
}

void HugePages::run() {
  pthread_setname_np(pthread_self(), "farside-pages");
  for (Clock::duration pause = kShortestPause;;) {
    std::this_thread::sleep_for(pause);
    const Outcome outcome = collapse_between(0, UINT64_MAX);
    const std::lock_guard guard(mutex_);
    const bool had_news = std::exchange(has_news_, false);
    has_thread_ = had_news || !outcome.is_complete;
    if (!has_thread_) return;
    pause = had_news || outcome.has_collapsed ? kShortestPause : std::min(2 * pause, kLongestPause);
  }
}

}  // namespace farside
