// Huge pages for shareable memory. Most kernels are set to give them only to private memory, but they collapse small
// shared pages on request, on the NUMA node that most are on. They leave alone pages that a device has pinned.
//
// Ranges whose pages all exist are collapsed, which takes no more memory. So is a stretch ahead of a fill that is under
// way, as a file is read ahead: a huge page takes a tenth of the time that its small pages' faults would.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "common/address.hpp"
#include "common/memory/mapping.hpp"
#include "common/system.hpp"

namespace farside {

// Thread-safe. Never destroyed, since its thread may be running.
class HugePages {
 public:
  static HugePages& of_process();

  // Has a thread look at the chunk now and then, for as long as parts of it are not collapsed. May be repeated.
  void watch(const Mapping& chunk, bool may_fill_ahead) noexcept;
  void forget(const Mapping& chunk);
  // Does not wait for the thread. Ignores what is not watched.
  void collapse(AddressRange range);

 private:
  struct Page {
    uint8_t tries_left;
    bool is_dense = false;
  };
  struct Chunk {
    uint64_t end() const { return start + pages.size() * huge_page_size(); }
    Page& page_at(uint64_t address) { return pages[(address - start) / huge_page_size()]; }

    uint64_t start;
    std::vector<Page> pages;
    bool may_fill_ahead;
    uint64_t serial;  // Tells it from a later one at the same place.
    Clock::time_point since;
  };
  // Where a dense stretch ends that has grown since the last look.
  struct Front {
    uint64_t address = 0;
    uint64_t serial = 0;  // Zero if there is none.
  };
  struct Outcome {
    bool has_collapsed = false;
    bool is_complete = true;
    Front front;
  };

  HugePages();
  std::unique_lock<std::mutex> interrupt();
  std::unique_lock<std::mutex> take_turn();
  // Until the deadline, it collapses in the chunks from before that time.
  Outcome look_between(uint64_t start, uint64_t end, Clock::time_point collapse_before, Clock::time_point deadline);
  Chunk* chunk_of(Front front);
  bool follow(Front front);
  bool fill_ahead(Front& front);
  void run();

  enum class Policy { never, on_request, always } policy_ = Policy::never;
  std::mutex mutex_;
  std::condition_variable news_;
  std::atomic<int> waiters_{0};
  std::map<uint64_t, Chunk> chunks_;  // By the end of the last huge page.
  uint64_t watches_ = 0;
  Clock::duration pause_{};
  bool has_thread_ = false;
};

}  // namespace farside
