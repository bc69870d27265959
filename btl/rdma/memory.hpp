// Registered memory, and a btl's own buffers in it.
#pragma once

#include <array>
#include <cstdlib>
#include <vector>

#include "btl/network.hpp"

namespace farside::rdma {

// Memory that the device may reach for as long as this lives.
class PinnedMemory : public Counted {
 public:
  AddressRange range() const { return range_; }
  // What names the memory in this process's own operations, and in those of peers.
  uint64_t local_key() const { return local_key_; }
  uint64_t remote_key() const { return remote_key_; }

 protected:
  PinnedMemory(const char* name, AddressRange range, uint64_t local_key, uint64_t remote_key)
      : Counted("pinned"),
        range_(range),
        local_key_(local_key),
        remote_key_(remote_key),
        entry_(ledger::Kind::registered, name, range.start.own_pointer(), range.size) {}

 private:
  AddressRange range_;
  uint64_t local_key_;
  uint64_t remote_key_;
  ledger::Entry entry_;
};

// A source may be read-only memory.
enum class Use : uint8_t { source, destination, own_buffers, window };

class Pinner {
 public:
  // Null, with errno set, if the memory cannot be registered.
  virtual Ref<PinnedMemory> pin(AddressRange memory, Use use) = 0;

 protected:
  ~Pinner() = default;
};

// Names the limit on locked memory where that is the likely cause.
std::string explain_errno(int error);

AddressRange whole_pages(AddressRange memory);

// It has its pages to itself, since an old kernel keeps registered pages from a forked child.
class PinnedBuffer {
 public:
  PinnedBuffer(Pinner& pinner, size_t bytes);

  std::byte* data() const { return pages_.get(); }
  uint64_t local_key() const { return pinned_->local_key(); }

 private:
  struct Free {
    void operator()(std::byte* pages) const { std::free(pages); }
  };

  std::unique_ptr<std::byte, Free> pages_;
  Ref<PinnedMemory> pinned_;
};

// Buffers through which data passes that is not worth registering, or cannot be registered.
class BouncePool {
  static constexpr size_t kClasses = 3;

 public:
  // How many buffers of each size a connection holds. It gets only a part, since its peer may stall.
  using Share = std::array<unsigned, kClasses>;

  struct GiveBack {
    std::vector<std::byte*>* spare;
    unsigned* held;

    void operator()(std::byte* buffer) const {
      spare->push_back(buffer);
      --*held;
    }
  };
  using Buffer = std::unique_ptr<std::byte, GiveBack>;

  BouncePool(Pinner& pinner, size_t longest);

  size_t longest() const { return classes_.back().bytes; }
  // Null if the caller has to wait for completions. `share` must outlive the buffer.
  Buffer take(size_t bytes, Share& share);
  uint64_t local_key() const { return storage_.local_key(); }

 private:
  struct SizeClass {
    size_t bytes;
    unsigned count;
  };

  size_t total_bytes() const;

  std::array<SizeClass, kClasses> classes_;
  PinnedBuffer storage_;
  std::array<std::vector<std::byte*>, kClasses> spare_;
};

}  // namespace farside::rdma
