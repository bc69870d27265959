// The queue of frames to one process, which all of its neighbours write in turn. The reader polls the next slot itself,
// so a small frame crosses between the cores in one cache line.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include "btl/message.hpp"
#include "common/address.hpp"
#include "common/data/copy.hpp"
#include "common/spin_lock.hpp"
#include "common/system.hpp"

namespace farside {

// Positions count bytes in 64 bits. A slot starts on a cache line, with one word: the position's stamp, and the frame's
// length. Stamps repeat after 128 GiB, which is harmless, since a writer clears any word that could pass for the next.
class Ring {
 public:
  struct State {
    // Twice the position that is read, plus one while a frame is being delivered.
    alignas(2 * kCacheLine) std::atomic<uint64_t> progress{0};
    alignas(2 * kCacheLine) SpinLock writing;
    std::atomic<uint64_t> written{0};
  };

  // `slots` starts zeroed, and its size is a power of two.
  Ring(State& state, std::span<std::byte> slots) : state_(&state), slots_(slots) {}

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

  State* state_;
  std::span<std::byte> slots_;
  uint64_t position_ = 0;
};

class RingWriter : public Ring {
 public:
  // `largest` is the longest frame of any writer, and at most a quarter of the ring.
  RingWriter(State& state, std::span<std::byte> slots, size_t largest)
      : Ring(state, slots), room_needed_(2 * slot_size(largest) + kCacheLine) {}

  // False if there is no room now, or another writer is slow.
  bool try_write(Bytes head, Bytes payload) {
    if (!try_lock()) return false;
    const std::lock_guard guard(state_->writing, std::adopt_lock);
    if (!has_room()) return false;
    position_ = state_->written.load(std::memory_order_relaxed);
    const size_t length = head.size() + payload.size();
    const size_t skipped = slot_size(length) > bytes_to_end() ? bytes_to_end() : 0;
    const uint64_t start = position_ + skipped;
    const uint64_t next = start + slot_size(length);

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
    state_->written.store(position_ = next, std::memory_order_relaxed);
    if (length > kCacheLine && length <= kMostClaimed && streams_left_ == 0) claim_ahead(length);
    return true;
  }

  // Whether the reader has moved since the last look, or is at a frame.
  bool reader_is_working() {
    const uint64_t before = std::exchange(seen_, state_->progress.load(std::memory_order_acquire));
    return seen_ != before || seen_ % 2 == 1;
  }
  // Whether this writer's frames were all read at that look.
  bool is_all_read() const { return seen_ >= 2 * position_; }

 private:
  static constexpr int kLockTries = 64;
  static constexpr size_t kLongFrame = 2 * kKiB;
  static constexpr int64_t kSlowBytesPerNanosecond = 9;
  static constexpr unsigned kFramesPerTiming = 8;
  static constexpr unsigned kStreamsPerTrial = 100;
  static constexpr size_t kMostClaimed = 16 * kKiB;  // Longer frames mostly follow each other without a pause.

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

  // Writers that wait for room leave the lock alone.
  bool try_lock() {
    for (int tries = 0; tries < kLockTries && (!is_full_ || has_room()); ++tries) {
      if ((tries == 0 || !state_->writing.is_held()) && state_->writing.try_lock()) return true;
      relax_cpu();
    }
    return false;
  }

  // The same for any frame, or short ones could keep a long one out for ever.
  bool has_room() {
    const uint64_t end = state_->written.load(std::memory_order_relaxed) + room_needed_;
    if (end > seen_ / 2 + slots_.size()) seen_ = state_->progress.load(std::memory_order_acquire);
    is_full_ = end > seen_ / 2 + slots_.size();
    return !is_full_;
  }

  size_t room_needed_;
  uint64_t seen_ = 0;
  bool is_full_ = false;
  bool is_slow_ = false;
  unsigned long_frames_ = 0;
  unsigned streams_left_ = 0;
};

class RingReader : public Ring {
 public:
  static constexpr size_t kPrefetched = 2 * kKiB;

  // Goes on where the last reader stopped.
  RingReader(State& state, std::span<std::byte> slots) : Ring(state, slots) { position_ = state.progress / 2; }

  // Lets the others write again if a writer was killed at work. Its frame counts if it has its stamp.
  void outlive_dead_writer() {
    if (!state_->writing.take_from_dead_holder()) return;
    uint64_t written = state_->written;
    for (uint64_t found = 0; is_stamped(found = word(written), written);) {
      const auto length = static_cast<uint32_t>(found);
      written = length == kSkipToStart ? round_up(written, slots_.size()) : written + slot_size(length);
    }
    state_->written = written;
    state_->writing.unlock();
  }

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
    state_->progress.store(2 * position_ + 1, std::memory_order_release);
    deliver(Bytes(slot(position_) + kWord, std::min<size_t>(length, bytes_to_end() - kWord)));
    position_ += slot_size(length);
    state_->progress.store(2 * position_, std::memory_order_release);
    return true;
  }
};

}  // namespace farside
