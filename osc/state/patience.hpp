// How long a claim that could share a lock with its holders defers to one that cannot.
//
// Deferring for ever could deadlock, since the holders may be waiting for the newcomer. Never deferring would starve
// the other claim. So a newcomer waits, and then opens the lock to its like for eight times as long. The wait doubles
// each time, up to a bound, until the other claim gets through.
#pragma once

#include <algorithm>
#include <optional>

#include "common/system.hpp"

namespace farside {

// For the first step of a claim, in place of the time.
constexpr Clock::time_point kNotYet = Clock::time_point::min();

// `Word` has the fields is_open and doublings.
class Patience {
 public:
  static constexpr auto kLeast = std::chrono::milliseconds(10);
  static constexpr unsigned kMostDoublings = 7;
  static constexpr unsigned kOpenPerClosed = 8;

  // For the newcomer.
  template <class Word>
  bool may_pass(Word& word, Clock::time_point now) {
    if (!word.is_open && has_waited(kLeast * (1 << word.doublings), now)) word.is_open = 1;
    return word.is_open;
  }

  // For the claim that is passed.
  template <class Word>
  void close_when_due(Word& word, Clock::time_point now) {
    if (!word.is_open) return since_.reset();
    if (!has_waited(kOpenPerClosed * kLeast * (1 << word.doublings), now)) return;
    word.is_open = 0;
    if (word.doublings < kMostDoublings) ++word.doublings;
    since_.reset();
  }

  // When that claim gets through.
  template <class Word>
  static void reset(Word& word) {
    word.is_open = 0;
    word.doublings = 0;
  }

 private:
  bool has_waited(Clock::duration time, Clock::time_point now) {
    if (now == kNotYet) return false;
    if (!since_) since_ = now;
    return now - *since_ >= time;
  }

  std::optional<Clock::time_point> since_;
};

}  // namespace farside
