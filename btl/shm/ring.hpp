// A queue of frames from one process to another. The reader polls the next slot itself, so a small frame crosses
// between the cores in one cache line.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "btl/message.hpp"
#include "common/address.hpp"
#include "common/data/copy.hpp"
#include "common/system.hpp"

namespace farside {

// Positions count bytes for ever. A slot starts on a cache line, with one word: a stamp that only this position has,
// and the frame's length.
class Ring {
 public:
  // Twice the position that is read, plus one while a frame is being delivered.
  using Progress = std::atomic<uint64_t>;

  // `slots` starts zeroed, and its size is a power of two.
  Ring(Progress& progress, std::span<std::byte> slots) : progress_(&progress), slots_(slots) {}

 protected:
  static constexpr uint32_t kSkipToStart = UINT32_MAX;
  static constexpr size_t kWord = sizeof(uint64_t);

  static uint64_t stamp(uint64_t position) { return position / kCacheLine << 33 | uint64_t{1} << 32; }
  static bool is_stamped(uint64_t word, uint64_t position) { return word >> 32 == stamp(position) >> 32; }
  static size_t slot_size(size_t length) { return round_up(kWord + length, kCacheLine); }

  std::byte* slot(uint64_t position) const { return slots_.data() + (position & (slots_.size() - 1)); }
  std::atomic_ref<uint64_t> word(uint64_t position) const {
    return std::atomic_ref(*reinterpret_cast<uint64_t*>(slot(position)));
  }
  size_t bytes_to_end() const { return slots_.size() - (position_ & (slots_.size() - 1)); }

  Progress* progress_;
  std::span<std::byte> slots_;
  uint64_t position_ = 0;
};

class RingWriter : public Ring {
 public:
  using Ring::Ring;

  // False if there is no room now. A frame may take up to a quarter of the ring.
  bool try_write(Bytes head, Bytes payload) {
    const size_t length = head.size() + payload.size();
    const size_t skipped = slot_size(length) > bytes_to_end() ? bytes_to_end() : 0;
    const uint64_t start = position_ + skipped;
    const uint64_t next = start + slot_size(length);
    if (!is_free_up_to(next + kCacheLine)) return false;

    // Old data where the next word will be could pass for it.
    if (is_stamped(word(next).load(std::memory_order_relaxed), next)) word(next).store(0, std::memory_order_relaxed);
    // The line that the reader polls is written last and in one go.
    std::byte* body = slot(start) + kWord;
    const size_t first = std::min(head.size(), kCacheLine - kWord);
    store(body + first, head.subspan(first));
    store(body + head.size(), payload);
    copy_bytes(body, head.data(), first);
    word(start).store(stamp(start) | length, std::memory_order_release);
    if (skipped > 0) word(position_).store(stamp(position_) | kSkipToStart, std::memory_order_release);
    position_ = next;
    if (length > kCacheLine && length <= kMostClaimed && streams_left_ == 0) claim_ahead(length);
    return true;
  }

  enum class Reader { caught_up, working, stalled };
  // Stalled: nothing has moved since the last look.
  Reader look_at_reader() {
    const uint64_t before = std::exchange(seen_, progress_->load(std::memory_order_acquire));
    if (seen_ == 2 * position_) return Reader::caught_up;
    return seen_ == before && seen_ % 2 == 0 ? Reader::stalled : Reader::working;
  }

 private:
  static constexpr size_t kLongFrame = 2 * kKiB;
  static constexpr size_t kMostClaimed = 16 * kKiB;  // Longer frames mostly follow each other without a pause.
  static constexpr int64_t kSlowBytesPerNanosecond = 9;
  static constexpr unsigned kFramesPerTiming = 8;
  static constexpr unsigned kStreamsPerTrial = 100;

  // The reader still caches the slots from the last lap. Taking them back is quick from a core that shares a cache
  // with this one, and else slower than going through memory. Cores move, so this keeps trying.
  void store(std::byte* to, Bytes from) {
    if (from.empty()) return;
    if (from.size() < kLongFrame) return copy_bytes(to, from.data(), from.size());
    if (streams_left_ > 0) {
      --streams_left_;
      return copy_streaming(to, from.data(), from.size());
    }
    if (!is_slow_ && ++long_frames_ % kFramesPerTiming != 0) return copy_bytes(to, from.data(), from.size());
    const Clock::time_point start = Clock::now();
    copy_bytes(to, from.data(), from.size());
    const int64_t nanoseconds = std::chrono::nanoseconds(Clock::now() - start).count();
    const bool was_slow = std::exchange(is_slow_, nanoseconds * kSlowBytesPerNanosecond > std::ssize(from));
    if (was_slow && is_slow_) streams_left_ = kStreamsPerTrial;
  }

  // While the reader is at work, and so that a next frame like the last need not wait for the lines.
  void claim_ahead(size_t bytes) const {
    const uint64_t end = std::min(position_ + bytes + kCacheLine, seen_ / 2 + slots_.size());
    for (uint64_t at = position_ + kCacheLine; at < end; at += kCacheLine) prefetch_to_write(slot(at));
  }

  bool is_free_up_to(uint64_t end) {
    if (end - seen_ / 2 > slots_.size()) seen_ = progress_->load(std::memory_order_acquire);
    return end - seen_ / 2 <= slots_.size();
  }

  uint64_t seen_ = 0;
  unsigned long_frames_ = 0;
  bool is_slow_ = false;
  unsigned streams_left_ = 0;
};

class RingReader : public Ring {
 public:
  using Ring::Ring;

  static constexpr size_t kPrefetched = 2 * kKiB;

  // Calls deliver(frame) if one has come.
  template <class Deliver>
  bool try_read(Deliver deliver) {
    const uint64_t found = word(position_).load(std::memory_order_acquire);
    if (!is_stamped(found, position_)) return false;
    const auto length = static_cast<uint32_t>(found);
    if (length == kSkipToStart) {
      position_ += bytes_to_end();
      return try_read(deliver);
    }
    for (size_t at = kCacheLine; at < std::min(kWord + length, kPrefetched); at += kCacheLine) {
      __builtin_prefetch(slot(position_) + at);
    }
    progress_->store(2 * position_ + 1, std::memory_order_release);
    deliver(Bytes(slot(position_) + kWord, std::min<size_t>(length, bytes_to_end() - kWord)));
    position_ += slot_size(length);
    progress_->store(2 * position_, std::memory_order_release);
    return true;
  }
};

}  // namespace farside
