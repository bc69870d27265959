// The rules of the window lock, on a plain word and with a made-up clock.
#include <gtest/gtest.h>

#include <deque>
#include <set>

#include "osc/state/gate_word.hpp"

namespace farside::test {
namespace {

constexpr Clock::time_point kStart{};
constexpr Clock::time_point kMuchLater = kStart + std::chrono::hours(1);

LockWord free_word(uint64_t first_ticket = 0) {
  LockWord word = LockWord::of(0);
  word.tickets = word.served = first_ticket & LockWord::kTicketMask;
  return word;
}

bool advance(LockClaim& claim, LockWord& word, Clock::time_point now = kStart) {
  claim.step(word, now);
  return claim.is_held();
}

void release(LockWord& word, LockMode mode) {
  word = LockWord::of(word.bits() - static_cast<uint64_t>(word.hold_for(mode)));
}

LockClaim queued(LockMode mode, LockWord& word) {
  LockClaim claim(mode);
  EXPECT_FALSE(advance(claim, word));
  return claim;
}

bool takes_at_once(LockMode mode, LockWord& word) {
  LockClaim claim(mode);
  return advance(claim, word);
}

// Visits every state that some order of the ranks' steps can reach. Each rank locks once and unlocks.
class Explorer {
 public:
  explicit Explorer(bool patience_can_end) : patience_can_end_(patience_can_end) {}

  void explore(const std::vector<LockMode>& modes, LockWord word) {
    State state{word, {}};
    for (const LockMode mode : modes) state.ranks.push_back({mode, LockClaim(mode)});
    visit(state);
  }
  size_t states() const { return seen_.size(); }

 private:
  enum class Phase : uint64_t { outside, waiting, holding, done };
  struct Rank {
    LockMode mode;
    LockClaim claim;
    Phase phase = Phase::outside;
    // These two determine the claim's private state.
    uint64_t word_at_arrival = 0;
    uint64_t changes = 0;
    uint64_t writers_ahead = 0;  // One bit for each that was waiting when this rank arrived.
  };
  struct State {
    LockWord word;
    std::vector<Rank> ranks;

    std::vector<uint64_t> key() const {
      std::vector<uint64_t> parts{word.bits()};
      for (const Rank& rank : ranks) {
        parts.push_back(static_cast<uint64_t>(rank.phase));
        if (rank.phase == Phase::waiting) parts.insert(parts.end(), {rank.word_at_arrival, rank.changes});
        parts.push_back(rank.writers_ahead);
      }
      return parts;
    }
    uint64_t those(Phase phase, LockMode mode) const {
      uint64_t bits = 0;
      for (size_t i = 0; i < ranks.size(); ++i) bits |= uint64_t{ranks[i].phase == phase && ranks[i].mode == mode} << i;
      return bits;
    }
  };

  static State after_step(State state, size_t mover, Clock::time_point now) {
    Rank& rank = state.ranks[mover];
    const uint64_t before = state.word.bits();
    if (rank.phase == Phase::outside) {
      rank.word_at_arrival = before;
      rank.writers_ahead = state.those(Phase::waiting, LockMode::exclusive);
    }
    if (rank.phase == Phase::holding) {
      release(state.word, rank.mode);
      rank.phase = Phase::done;
      rank.writers_ahead = 0;
    } else if (rank.phase != Phase::done) {
      rank.phase = advance(rank.claim, state.word, now) ? Phase::holding : Phase::waiting;
      rank.changes += state.word.bits() != before;
    }
    return state;
  }

  void visit(const State& state) {
    if (testing::Test::HasFatalFailure() || !seen_.insert(state.key()).second) return;
    const int writers = std::popcount(state.those(Phase::holding, LockMode::exclusive));
    ASSERT_LE(writers + (state.those(Phase::holding, LockMode::shared) != 0), 1) << "a writer is not alone";

    bool all_done = true;
    bool entrants_move = false;
    bool has_entrants = false;
    for (size_t i = 0; i < state.ranks.size(); ++i) {
      const Rank& rank = state.ranks[i];
      if (rank.phase == Phase::holding && (!patience_can_end_ || rank.mode == LockMode::exclusive)) {
        ASSERT_EQ(rank.writers_ahead & state.those(Phase::waiting, LockMode::exclusive), 0) << "a writer was passed";
      }
      const State next = after_step(state, i, kStart);
      const bool has_entered = rank.phase == Phase::waiting || rank.phase == Phase::holding;
      all_done = all_done && rank.phase == Phase::done;
      has_entrants = has_entrants || has_entered;
      entrants_move = entrants_move || (has_entered && next.key() != state.key());
      visit(next);
      if (patience_can_end_ && rank.phase == Phase::waiting && rank.mode == LockMode::shared)
        visit(after_step(next, i, kMuchLater));
    }
    ASSERT_EQ(entrants_move, has_entrants) << "deadlock, unless time passes or another rank arrives";
    ASSERT_TRUE(!all_done || state.word.admits_at_once(LockMode::exclusive)) << "the lock is not free in the end";
  }

  bool patience_can_end_;
  std::set<std::vector<uint64_t>> seen_;
};

TEST(Lock, EveryInterleavingExcludesAndEnds) {
  for (const size_t ranks : {3, 4})
    for (size_t writers = 0; writers <= ranks; ++writers)
      for (const uint64_t first_ticket : {uint64_t{0}, LockWord::kTicketMask - 1, LockWord::kTicketMask})
        for (const bool patience_can_end : {false, true}) {
          SCOPED_TRACE(text(writers, " writers of ", ranks, ", ticket ", first_ticket, ", ", patience_can_end));
          std::vector modes(ranks, LockMode::shared);
          std::fill_n(modes.begin(), writers, LockMode::exclusive);
          Explorer explorer(patience_can_end);
          ASSERT_NO_FATAL_FAILURE(explorer.explore(modes, free_word(first_ticket)));
          EXPECT_GE(explorer.states(), 27);
        }
}

// The lock is never without a claimant of the other kind, for long enough that the tickets wrap.
TEST(Lock, StreamsOfReadersAndWritersTakeTurns) {
  LockWord word = free_word();
  ASSERT_TRUE(takes_at_once(LockMode::shared, word));
  LockClaim writer = queued(LockMode::exclusive, word);
  for (uint64_t turn = 0; turn < LockWord::kTicketMask + 10; ++turn) {
    LockClaim reader = queued(LockMode::shared, word);
    release(word, LockMode::shared);
    ASSERT_FALSE(advance(reader, word)) << "a later reader passed the writer";
    ASSERT_TRUE(advance(writer, word));

    writer = queued(LockMode::exclusive, word);
    ASSERT_FALSE(advance(reader, word));
    release(word, LockMode::exclusive);
    ASSERT_FALSE(advance(writer, word)) << "a later writer passed the reader";
    ASSERT_TRUE(advance(reader, word));
  }
}

// A reader stays for good, a writer waits, and short readers follow each other.
TEST(Lock, ReadersBehindAWriterWaitForABoundedTimeAndShare) {
  constexpr auto kTick = std::chrono::milliseconds(1);
  LockWord word = free_word();
  ASSERT_TRUE(takes_at_once(LockMode::shared, word));
  LockClaim writer = queued(LockMode::exclusive, word);
  Clock::time_point now = kStart;
  Clock::duration waited{};
  for (; now < kStart + std::chrono::minutes(1); now += kTick) {
    const Clock::time_point arrival = now;
    for (LockClaim reader(LockMode::shared); !advance(reader, word, now); now += kTick)
      ASSERT_FALSE(advance(writer, word, now));
    ASSERT_LT(now - arrival, std::chrono::milliseconds(1300));
    waited += now - arrival;
    release(word, LockMode::shared);
    ASSERT_FALSE(advance(writer, word, now));
  }
  EXPECT_LT(waited, (now - kStart) / 7);
  release(word, LockMode::shared);
  EXPECT_TRUE(advance(writer, word, now));
}

// Holders of one kind overlap without end, each for `hold`. Returns whether the other kind gets through in a minute.
template <class Claim, class Word, class Leave>
bool gets_through(Claim lone, const Claim& streaming, Word word, Clock::duration hold, Leave leave) {
  std::deque<Clock::time_point> holders;
  std::optional<Claim> next;
  for (Clock::time_point now = kStart; now < kStart + std::chrono::minutes(1); now += std::chrono::milliseconds(1)) {
    if (!next && (holders.empty() || holders.back() - now < hold / 2)) next = streaming;
    if (next) next->step(word, now);
    if (next && next->is_held()) holders.push_back(now + hold), next.reset();
    for (; !holders.empty() && holders.front() <= now; holders.pop_front()) leave(word);
    lone.step(word, now);
    if (lone.is_held()) return holders.empty();
  }
  return false;
}

TEST(Lock, OverlappingHoldersStarveNobody) {
  GateWord ready{};
  ready.is_ready = 1;
  for (const int milliseconds : {4, 50, 1000}) {
    const auto hold = std::chrono::milliseconds(milliseconds);
    EXPECT_TRUE(gets_through(LockClaim(LockMode::exclusive), LockClaim(LockMode::shared), free_word(), hold,
                             [](LockWord& word) { release(word, LockMode::shared); }))
        << milliseconds;
    const GateClaim all(GateSide::lock_all, true);
    const GateClaim exclusive(GateSide::exclusive, true);
    const auto leave = [](GateWord& word) { --word.holders; };
    EXPECT_TRUE(gets_through(all, exclusive, ready, hold, leave)) << milliseconds;
    EXPECT_TRUE(gets_through(exclusive, all, ready, hold, leave)) << milliseconds;
  }
}

}  // namespace
}  // namespace farside::test
