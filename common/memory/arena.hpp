// The process's shareable memory: one sparse memfd, mapped whole here and in parts by the neighbours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <set>

#include "common/address.hpp"
#include "common/system.hpp"

namespace farside {

size_t page_size();
// RAM and swap: more than this, the machine plainly cannot back.
uint64_t machine_memory();

// Hands out whole pages. Not thread-safe.
class Arena {
 public:
  struct Pages {
    std::byte* start;
    bool is_zero;
  };

  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  AddressRange range() const { return {RemoteAddress::of(base_), size_}; }
  int descriptor() const { return file_.descriptor(); }

  Pages take(size_t bytes, size_t alignment);
  void give_back(std::byte* start, size_t bytes) noexcept;
  // For a forked child: it keeps the contents, but its stores are its own.
  void make_private() const;

 private:
  struct Extent {
    std::byte* start;
    size_t size;
  };

  void keep_for_reuse(Extent extent);
  void release(Extent extent);
  void add_hole(Extent extent);
  void shorten_hole(Extent hole, size_t size) noexcept;
  void remove_hole(Extent extent);

  File file_;
  size_t size_;
  std::byte* base_;
  std::map<std::byte*, size_t> holes_by_start_;
  std::set<std::pair<size_t, std::byte*>> holes_by_size_;
  // Freed lately and still backed, so that short-lived windows cause no page faults.
  std::deque<Extent> recent_;
  size_t recent_bytes_ = 0;
};

}  // namespace farside
