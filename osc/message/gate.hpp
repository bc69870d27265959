// What keeps MPI_Win_lock_all and exclusive locks apart, at a cost that does not grow with the window.
//
// MPI_Win_lock_all takes no rank's lock, but a place in the gate at rank 0. Exclusive locks need no such place until
// the window's first MPI_Win_lock_all. That one starts a recall down a tree of all ranks: each marks its lock as gated,
// and answers once no earlier writer holds it. No call blocks.
#pragma once

#include <set>
#include <vector>

#include "osc/message/link.hpp"
#include "osc/state/state_region.hpp"

namespace farside {

class Gate final : public Parked {
 public:
  class Ranks {
   public:
    // Null unless this rank's CPU reaches it.
    virtual StateRegion* state_of(int rank) = 0;
    virtual Link& link_to(int rank) = 0;

   protected:
    ~Ranks() = default;
  };
  struct Place {
    int rank;
    int size;
    bool all_share_memory;  // Every rank reaches every state, so the gate sends nothing.
    bool has_nic_locks;     // Then no CPU may change a lock's word, and its takers keep the count.
  };
  struct Entry {
    GateClaim claim;
    uint64_t request = 0;  // Set if rank 0 runs the claim.
    bool is_granted = false;
    bool is_new = true;
  };

  Gate(Agenda& agenda, uint64_t token, Ranks& ranks, Place place)
      : Parked(agenda, token), ranks_(ranks), place_(place) {}

  // advance() must then be called until it returns true.
  Entry request(GateSide side, bool defers);
  bool advance(Entry& entry);
  void leave();
  void receive(int source, const GateNote& note);

  // For locks by NIC.
  bool is_recalled() const { return is_recalled_; }
  void count_ungated_locks(int change) { ungated_locks_ += change; }

  // Whether this rank's part of the recall waits for that rank.
  bool waits_for(int rank) const { return unanswered_.contains(rank); }
  bool has_sent_all() const { return unsent_.messages == 0; }
  // After the window's last barrier: whether no note is on its way here.
  bool has_received_all() {
    return place_.rank != 0 || place_.all_share_memory || ranks_.state_of(0)->gate.look().holders == 0;
  }

  int resume() override;
  bool is_parked() const override { return !waiting_.empty() || is_recalling_; }
  bool needs_polling() const override { return true; }

 private:
  struct Waiting {
    int rank;
    uint64_t request;
    GateClaim claim;
  };

  void send(int rank, const GateNote& note) { ranks_.link_to(rank).send_unordered(FrameKind::gate, note, unsent_); }
  void begin_recall();
  void continue_recall();

  Ranks& ranks_;
  Place place_;
  Unsent unsent_;
  uint64_t requests_ = 0;
  std::set<uint64_t> granted_;
  std::vector<Waiting> waiting_;  // At rank 0.
  bool is_recalled_ = false;
  bool is_recalling_ = false;
  int locks_cleared_ = 0;
  int ungated_locks_ = 0;
  std::set<int> unanswered_;
};

// The way to a rank's lock, and through the gate if the lock asks for that.
//
// It never waits long for one of the two while it holds the other: a rank that is only waiting would then keep out
// readers, or MPI_Win_lock_all, which the holders that it waits for may need.
class LockAttempt {
 public:
  // `holds_another`: the origin has a lock on this window already.
  LockAttempt(LockMode mode, bool holds_another) : claim_(mode), defers_(!holds_another) {}

  // Must be called until it returns a hold. `lock` has advance() and release(), as WindowLock does.
  template <class Lock>
  Hold advance(Lock& lock, Gate& gate, Clock::time_point now) {
    const bool has_lock = claim_ && lock.advance(*claim_, now);
    if (has_lock && claim_->hold() != Hold::gated) return claim_->hold();
    if (has_lock && !entry_) {
      entry_ = gate.request(GateSide::exclusive, defers_);
      deadline_ = now + patience_;
    }
    const bool has_entry = entry_ && gate.advance(*entry_);
    if (has_lock == has_entry) return has_lock ? Hold::gated : Hold::none;
    if (!claim_) {
      claim_.emplace(LockMode::exclusive);
      deadline_ = now + patience_;
    } else if (now > deadline_) {
      patience_ = std::min<Clock::duration>(2 * patience_, kMostPatience);
      has_lock ? lock.release(Hold::gated) : gate.leave();
      has_lock ? claim_.reset() : entry_.reset();
    }
    return Hold::none;
  }

 private:
  static constexpr auto kMostPatience = Patience::kLeast * (1 << Patience::kMostDoublings);

  std::optional<LockClaim> claim_;
  std::optional<Gate::Entry> entry_;
  bool defers_;
  Clock::duration patience_ = std::chrono::microseconds(100);
  Clock::time_point deadline_;
};

}  // namespace farside
