// Buffers for frames that are arriving. Sockets share them, so that one that rests costs no memory.
#pragma once

#include <memory>
#include <vector>

#include "common/address.hpp"
#include "common/ledger.hpp"

namespace farside::tcp {

class ReceiveBuffers {
 public:
  // Enough for a batch, and little of a payload that could have been placed.
  static constexpr size_t kFirstRead = 36 * kKiB;

  class Buffer {
   public:
    explicit Buffer(size_t bytes)
        : storage_(std::make_unique_for_overwrite<std::byte[]>(bytes + kPage)),
          entry_(ledger::Kind::pool, "socket buffer", storage_.get(), bytes + kPage) {}
    // The start of a page.
    std::byte* start() const { return storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) % kPage; }

   private:
    static constexpr size_t kPage = 4 * kKiB;

    std::unique_ptr<std::byte[]> storage_;
    ledger::Entry entry_;
  };

  explicit ReceiveBuffers(size_t largest_frame) : largest_frame_(largest_frame) {
    spare_.reserve(kMostSpare);
    give_back(take());
  }

  size_t largest_frame() const { return largest_frame_; }
  std::unique_ptr<Buffer> take() {
    if (spare_.empty()) return std::make_unique<Buffer>(largest_frame_ + kFirstRead);
    std::unique_ptr<Buffer> buffer = std::move(spare_.back());
    spare_.pop_back();
    return buffer;
  }
  void give_back(std::unique_ptr<Buffer> buffer) {
    if (spare_.size() < kMostSpare) spare_.push_back(std::move(buffer));
  }

 private:
  static constexpr size_t kMostSpare = 16;

  size_t largest_frame_;
  std::vector<std::unique_ptr<Buffer>> spare_;
};

}  // namespace farside::tcp
