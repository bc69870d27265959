// This rank's access epoch, and how far it has got with each target. Small calls on mapped memory read it without a
// lock. It lies right behind Open MPI's own module, because each further pointer would cost them a tenth of their time.
#pragma once

#include <array>
#include <atomic>

#include "osc/epoch/accumulate_queue.hpp"
#include "osc/epoch/slot.hpp"

namespace farside {

enum class EpochKind : uint8_t { none, fence, start, lock, lock_all };

// One Slot for each rank follows it. Those of ranks that are never used stay untouched pages. It is never destroyed.
class Epochs {
 public:
  static size_t size_for(size_t ranks) { return sizeof(Epochs) + ranks * sizeof(Slot); }

  // On zeroed memory of size_for(ranks).
  Epochs(int own_rank, uint32_t ranks, const LazyLock& lazy_lock)
      : own_rank_(own_rank), ranks_(ranks), fast_ranks_(ranks), lazy_lock_(lazy_lock) {}

  bool has_rank(int rank) const { return static_cast<uint32_t>(rank) < ranks_; }
  const Slot& operator[](int rank) const {
    return reinterpret_cast<const Slot*>(this + 1)[static_cast<uint32_t>(rank)];
  }

  // ---- Without a lock ----

  // Whether the bytes are mapped, in bounds and in an open epoch. If so, sets `memory`.
  [[gnu::always_inline]] bool locate(int rank, int64_t displacement, uint64_t bytes, std::byte*& memory) {
    if (!is_fast(rank)) [[unlikely]]
      return false;
    if (slot(rank).size.load(std::memory_order_relaxed) == 0) [[unlikely]]
      try_open(slot(rank));
    return slot(rank).locate(displacement, bytes, memory);
  }

  // The same for up to a word, with one comparison. It may miss the last few bytes.
  [[gnu::always_inline]] bool locate_word(int rank, int64_t displacement, std::byte*& memory) const {
    return is_fast(rank) && (*this)[rank].locate_word(displacement, memory);
  }

  // Whether a flush has nothing to check and no message to wait for.
  bool flush_is_trivial() const { return flush_is_trivial_.load(std::memory_order_acquire); }
  bool flush_is_trivial(int rank) const { return flush_is_trivial() && has_rank(rank) && stage(rank) >= Stage::open; }

  // A single thread's only lock, if the CPU gets it at once. These return false, with nothing done, for any other.
  bool try_lock_first(int rank, LockMode mode) {
    if (!has_rank(rank)) return false;
    Slot& to = slot(rank);
    if (!is_quick(to) || !may_begin_quickly()) return false;
    if ((to.held = to.quick_lock->try_acquire(mode)) == Hold::none) return false;
    to.quick_lock->note_holder(own_rank_);
    first_open_ = &to;
    show(to);
    begin_quickly(EpochKind::lock, rank);
    return true;
  }
  bool try_unlock_last(int rank) {
    if (rank < 0 || !try_end_quickly(rank)) return false;
    Slot& to = *std::exchange(first_open_, nullptr);
    hide(to, Stage::closed);
    to.quick_lock->release(to.held);
    return true;
  }
  bool try_lock_all(bool checks) {
    if (!quick_gate_ || !may_begin_quickly() || (checks && !quick_gate_->try_enter_for_lock_all())) return false;
    is_in_gate_ = checks;
    begin_quickly(EpochKind::lock_all, kAllRanks);
    return true;
  }
  bool try_unlock_all() {
    if (!try_end_quickly(kAllRanks)) return false;
    while (Slot* to = first_open_) {
      hide(*to, Stage::closed);
      first_open_ = std::exchange(to->next_open, nullptr);
      to->previous_open = nullptr;
    }
    is_in_gate_ ? quick_gate_->leave() : std::atomic_thread_fence(std::memory_order_seq_cst);
    return true;
  }
  // Before any call that goes the long way. It may leave something for the unlock to do, and must not pass the queue.
  void leave_fast_paths() {
    quick_rank_.store(kNoRank, std::memory_order_relaxed);
    close_queue();
  }

  // ---- The queue of accumulates ----

  BurstFinder& bursts() { return bursts_; }
  // Null unless it is open. All other fast paths are shut meanwhile.
  AccumulateQueue* queue() const { return queue_; }
  void use_queue(AccumulateQueue& opened);
  void close_queue() {
    if (queue_) [[unlikely]]
      return_from_queue();
  }

  // ---- Under the window's guard ----

  EpochKind kind() const { return kind_; }
  bool is_active() const { return kind_ == EpochKind::fence || kind_ == EpochKind::start; }
  bool is_passive() const { return kind_ >= EpochKind::lock; }
  Stage stage(int rank) const { return (*this)[rank].stage.load(std::memory_order_acquire); }
  // The targets that are not closed, newest first.
  Peer* first_open() const { return first_open_ ? first_open_->peer : nullptr; }
  Peer* next_open(const Peer& after) const {
    const Slot* next = (*this)[after.rank].next_open;
    return next ? next->peer : nullptr;
  }
  uint64_t fences() const { return fences_; }
  // Whether an operation outside any epoch begins one.
  bool follows_fence() const { return follows_fence_; }
  // Whether nothing from before the last fence is under way anywhere.
  bool all_have_left_fence() const { return all_have_left_fence_; }

  void introduce(Peer& peer, bool dynamic);
  void begin(EpochKind kind) { kind_ = kind, update_flush(); }
  void end() { begin(EpochKind::none); }
  void leave_fence(bool opens_epoch, bool all_have_left);
  void begin_opening(const Peer& peer);
  void open(const Peer& peer, Hold held);
  void admit(const Peer& peer);
  // Points an admitted peer's slot to its last region.
  void show_region(const Peer& peer);
  void allow_quick_lock(const Peer& peer);
  void allow_quick_lock_all(SharedGate& gate) { quick_gate_ = is_slow_ ? nullptr : &gate; }
  void forbid_quick_locks() { ++generation_, quick_gate_ = nullptr; }
  // Whether the open MPI_Win_lock_all has a place in the gate.
  bool is_in_gate() const { return is_in_gate_; }
  void set_in_gate(bool is_in) { is_in_gate_ = is_in; }
  void close(const Peer& peer);
  void set_has_unflushed(bool has) { has_unflushed_ = has, update_flush(); }
  // From here on, every call goes the long way.
  void slow_down();

 private:
  static constexpr int kNoRank = -1;
  static constexpr int kAllRanks = -2;

  Slot& slot(int rank) { return const_cast<Slot&>((*this)[rank]); }
  bool is_fast(int rank) const { return static_cast<uint32_t>(rank) < fast_ranks_; }
  bool is_quick(const Slot& to) const { return to.quick_lock && to.generation == generation_; }
  bool may_begin_quickly() const { return kind_ == EpochKind::none && lazy_lock_.rank < 0; }
  void begin_quickly(EpochKind kind, int rank) {
    kind_ = kind;
    quick_rank_.store(rank, std::memory_order_relaxed);
    flush_is_trivial_.store(true, std::memory_order_relaxed);
  }
  bool try_end_quickly(int rank) {
    if (rank != quick_rank_.load(std::memory_order_relaxed) || lazy_lock_.rank >= 0) return false;
    kind_ = EpochKind::none;
    quick_rank_.store(kNoRank, std::memory_order_relaxed);
    flush_is_trivial_.store(false, std::memory_order_relaxed);
    return true;
  }
  // A target's first operation under try_lock_all().
  void try_open(Slot& to) {
    if (quick_rank_.load(std::memory_order_relaxed) != kAllRanks || !is_quick(to) || to.stage != Stage::closed) return;
    link(to);
    to.held = Hold::none;
    show(to);
  }
  void return_from_queue();
  void link(Slot& to) {
    to.next_open = std::exchange(first_open_, &to);
    if (to.next_open) to.next_open->previous_open = &to;
  }
  // After the other fields are set.
  static void show(Slot& to) {
    to.size.store(to.mapped_size, std::memory_order_release);
    to.words.store(to.mapped_words, std::memory_order_release);
    to.stage.store(Stage::admitted, std::memory_order_release);
  }
  static void hide(Slot& to, Stage stage) {
    to.size.store(0, std::memory_order_relaxed);
    to.words.store(0, std::memory_order_relaxed);
    to.stage.store(stage, std::memory_order_relaxed);
  }
  void update_flush() {
    flush_is_trivial_.store(is_passive() && !has_unflushed_ && !is_slow_ && !queue_, std::memory_order_release);
  }

  int own_rank_;
  uint32_t ranks_;
  uint32_t fast_ranks_;
  BurstFinder bursts_;
  std::atomic<int> quick_rank_{kNoRank};
  std::atomic<bool> flush_is_trivial_{false};
  EpochKind kind_ = EpochKind::none;
  bool has_unflushed_ = false;
  bool is_slow_ = false;
  bool is_in_gate_ = false;
  AccumulateQueue* queue_ = nullptr;
  SharedGate* quick_gate_ = nullptr;
  Slot* first_open_ = nullptr;
  const LazyLock& lazy_lock_;
  uint64_t generation_ = 0;
  uint64_t fences_ = 0;
  bool follows_fence_ = false;
  bool all_have_left_fence_ = true;
};

}  // namespace farside
