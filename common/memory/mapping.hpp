// A range of this process's addresses, which is unmapped when the object ends.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "common/address.hpp"
#include "common/memory/limits.hpp"

namespace farside {

class Mapping {
 public:
  Mapping() = default;
  // Only reserves the addresses. They start `phase` bytes after a multiple of `alignment`, and of the huge page size if
  // they can hold such a page.
  Mapping(size_t bytes, size_t alignment, uint64_t phase) : size_(round_up(bytes, page_size())) {
    alignment = std::max(alignment, size_ < huge_page_size() ? page_size() : huge_page_size());
    const size_t slack = alignment - page_size();
    void* reserved = mmap(nullptr, size_ + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED) fail_naming_limit("map shared memory");
    const size_t lead = (phase - reinterpret_cast<uintptr_t>(reserved)) % alignment;
    start_ = static_cast<std::byte*>(reserved) + lead;
    if (lead > 0) munmap(reserved, lead);
    if (lead < slack) munmap(start_ + size_, slack - lead);
  }
  Mapping(Mapping&& other) noexcept : start_(std::exchange(other.start_, nullptr)), size_(other.size_) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(start_, other.start_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping() {
    if (start_) munmap(start_, size_);
  }

  std::byte* start() const { return start_; }
  size_t size() const { return size_; }
  AddressRange range() const { return {RemoteAddress::of(start_), size_}; }
  void advise(int advice) const { madvise(start_, size_, advice); }

 private:
  std::byte* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace farside
