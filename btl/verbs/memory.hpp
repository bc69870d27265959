// Registered memory, and the btl's own buffers in it.
#pragma once

#include <array>
#include <vector>

#include "btl/network.hpp"
#include "btl/verbs/library.hpp"

namespace farside::verbs {

constexpr FrameLimits kFrameLimits{.largest = 32 * kKiB, .batch = 8 * kKiB};

// Memory that the device may reach for as long as this lives.
class PinnedMemory : public Counted {
 public:
  // Null, with errno set, if the memory cannot be registered.
  static Ref<PinnedMemory> pin(ibv_pd* domain, AddressRange memory, int access);

  explicit PinnedMemory(Owned<ibv_mr> region) : Counted("pinned"), region_(std::move(region)) {}

  AddressRange range() const { return {RemoteAddress::of(region_->addr), region_->length}; }
  uint32_t local_key() const { return region_->lkey; }
  uint32_t remote_key() const { return region_->rkey; }

 private:
  Owned<ibv_mr> region_;
  ledger::Entry entry_{ledger::Kind::registered, "verbs", region_->addr, region_->length};
};

class PinnedBuffer {
 public:
  PinnedBuffer(ibv_pd* domain, size_t bytes);

  std::byte* data() const { return reinterpret_cast<std::byte*>(lines_.get()); }
  uint32_t local_key() const { return region_->lkey; }

 private:
  struct alignas(kCacheLine) Line {
    std::array<std::byte, kCacheLine> bytes;
  };

  std::unique_ptr<Line[]> lines_;
  Owned<ibv_mr> region_;
  ledger::Entry entry_{ledger::Kind::registered, "verbs_buffers", region_->addr, region_->length};
};

// Buffers through which data passes that is not worth registering, or cannot be registered.
class BouncePool {
  struct SizeClass {
    size_t bytes;
    unsigned count;
  };
  static constexpr std::array<SizeClass, 3> kClasses{
      {{512, 256}, {kFrameLimits.batch, 48}, {kFrameLimits.largest, 24}}};

 public:
  static constexpr size_t kLongest = kClasses.back().bytes;

  // How many buffers of each size a connection holds. It gets only a part, since its peer may stall.
  using Share = std::array<unsigned, kClasses.size()>;

  struct GiveBack {
    std::vector<std::byte*>* spare;
    unsigned* held;

    void operator()(std::byte* buffer) const {
      spare->push_back(buffer);
      --*held;
    }
  };
  using Buffer = std::unique_ptr<std::byte, GiveBack>;

  explicit BouncePool(ibv_pd* domain);

  // Null if the caller has to wait for completions. `share` must outlive the buffer.
  Buffer take(size_t bytes, Share& share);
  uint32_t local_key() const { return storage_.local_key(); }

 private:
  static size_t total_bytes();

  PinnedBuffer storage_;
  std::array<std::vector<std::byte*>, kClasses.size()> spare_;
};

}  // namespace farside::verbs
