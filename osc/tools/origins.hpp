// Conflicts between origins. Each sends its accesses to their targets, which compare them.
//
// All accesses of an active epoch are concurrent. In passive epochs, those between two barriers are compared, and one
// may precede another if it was complete before its origin told anybody anything, and the other origin had heard
// something before it began. Who told whom is not known, so no order is ruled out that way.
#pragma once

#include <deque>
#include <string>

#include "osc/tools/history.hpp"

namespace farside {

// What is known of an access's order. All false in an active epoch.
struct Standing {
  bool is_complete = false;
  bool follows_hearing = false;
  bool precedes_telling = false;
};

// One process, from one barrier to the next.
struct Phase {
  Standing standing_of(const Deed& deed) const;
  bool has_told() const { return tells_after(start); }
  bool tells_after(const Contacts& then) const {
    return tells_unseen || end.told > then.told || (has_exclusive_locks && end.unlocks > then.unlocks);
  }

  Contacts start;
  Contacts end;
  bool has_exclusive_locks;  // At any rank.
  // By its own loads and stores, or in other threads.
  bool hears_unseen;
  bool tells_unseen;
};

// An origin's message to one target.
class Statement {
 public:
  void add(uint64_t window, Range range, Manner manner, Standing standing, const Caller& caller);
  size_t entries() const { return entries_; }
  const std::string& message() const { return message_; }

 private:
  std::string message_;
  size_t entries_ = 0;
  std::map<const Caller*, uint32_t> callers_;
};

// What one target has been sent.
class Comparison {
 public:
  // `has_told`: the target may have passed on that it has seen a put arrive.
  Comparison(int target, bool has_told) : target_(target), has_told_(has_told) {}

  void add(int origin, std::string_view message);
  void report(uint64_t window, Finding::Kind kind, Reporter& reporter);

 private:
  struct Entry {
    Range range;
    Manner manner;
    Standing standing;
    int origin;
    const Caller* caller;
  };

  bool may_precede(const Entry& a, const Entry& b) const;

  int target_;
  bool has_told_;
  std::map<uint64_t, std::vector<Entry>> by_window_;
  std::deque<Caller> callers_;
};

}  // namespace farside
