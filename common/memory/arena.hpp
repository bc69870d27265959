// The process's shareable memory, as chunks that are mapped while they are in use.
//
// Registration caches hear only of calls in their own process. So a page is replaced only by munmap() or madvise()
// here, together with the end of its chunk's edition, after which neighbours use their mappings of it for nothing new.
#pragma once

#include <cstddef>
#include <map>
#include <span>

#include "common/memory/backing.hpp"
#include "common/memory/directory.hpp"
#include "common/memory/huge_pages.hpp"
#include "common/memory/mapping.hpp"

namespace farside {

// What memory is for, which decides what a forked child gets.
enum class Use : uint8_t {
  alloc_mem,      // A copy.
  window,         // Its own stores, over the parent's.
  shared_window,  // The same memory.
  messages,       // Likewise. Left out of core files.
};

// Not thread-safe, except for the directory and the sockets.
class Arena {
 public:
  using Chunk = std::span<std::byte>;

  Arena();

  Directory& directory() const { return *reinterpret_cast<Directory*>(directory_.start()); }
  // A pair of sockets. Neighbours get the link: they find the files on it, what they send arrives at the doorbell,
  // and it hangs up when this process ends.
  const File& link() const { return link_; }
  const File& doorbell() const { return doorbell_; }

  // Whole pages that nobody has touched.
  Chunk take(size_t bytes, size_t alignment, Use use);
  // Empty if none starts there.
  std::pair<Chunk, Use> chunk_at(void* start) const {
    const auto found = chunks_.find(static_cast<std::byte*>(start));
    if (found == chunks_.end()) return {};
    return {{found->first, found->second.mapping.size()}, found->second.use};
  }
  void give_back(Chunk chunk) noexcept;
  // Gives the whole pages in a part of a chunk back to the system. renew() must follow before they are used again.
  static void discard(std::span<std::byte> part) noexcept;
  void renew(Chunk chunk) noexcept;
  size_t touched_bytes() const { return backing_.touched_bytes(); }
  size_t touched_bytes(Chunk chunk) const {
    return backing_.touched_bytes({RemoteAddress::of(chunk.data()), chunk.size()});
  }

  void before_fork() noexcept;
  void after_fork_in_parent() noexcept;
  // No other call may follow.
  void after_fork_in_child() noexcept;

 private:
  struct Record {
    Mapping mapping;
    Use use;
    Mapping snapshot{};
  };

  Mapping map(size_t bytes, size_t alignment);
  void publish();
  void watch(const Record& chunk) noexcept;

  HugePages& huge_pages_ = HugePages::of_process();
  Backing backing_;
  File link_;
  File doorbell_;
  bool has_published_ = false;
  bool must_publish_ = false;
  Mapping directory_;
  std::map<std::byte*, Record> chunks_;
};

}  // namespace farside
