// Huge pages for shareable memory. Most kernels are set to give them only to private memory, but they collapse small
// shared pages on request. Only ranges whose pages all exist are collapsed, so that takes no more memory, and the
// kernel keeps them on the NUMA node that most are on. It leaves alone pages that a device has pinned.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "common/address.hpp"
#include "common/memory/mapping.hpp"

namespace farside {

// Thread-safe. Never destroyed, since its thread may be running.
class HugePages {
 public:
  static HugePages& of_process();

  // Has a thread look at the chunk now and then, for as long as parts of it are not collapsed. May be repeated.
  void watch(const Mapping& chunk) noexcept;
  void forget(const Mapping& chunk);
  // Does not wait for the thread. Ignores what is not watched.
  void collapse(AddressRange range);

 private:
  struct Outcome {
    bool has_collapsed = false;
    bool is_complete = true;
  };

  HugePages();
  std::unique_lock<std::mutex> interrupt();
  Outcome collapse_between(uint64_t start, uint64_t end);
  void run();

  enum class Policy { never, on_request, always } policy_ = Policy::never;
  std::mutex mutex_;
  std::atomic<int> waiters_{0};
  std::map<uint64_t, std::vector<uint8_t>> tries_left_;  // For each huge page, by the end of its chunk's last.
  bool has_thread_ = false;
  bool has_news_ = false;
};

}  // namespace farside
