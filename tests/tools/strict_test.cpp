// The parts of the strict checks, without MPI.
#include <gtest/gtest.h>

#include <random>

#include "osc/tools/origins.hpp"

namespace farside {
namespace {

struct Log final : Reporter {
  void report(const Finding& finding) override { found.push_back(finding); }
  void note_dropped() override { ++drops; }

  std::vector<Finding> found;
  int drops = 0;
};

const Caller& here() { return caller_of("a test"); }

Operation word(Action action, Element element = Element::opaque, Op op = Op::sum, int* buffer = nullptr) {
  auto* bytes = reinterpret_cast<std::byte*>(buffer);
  return widened({action, op, element, sizeof(int), bytes, bytes});
}

TEST(RangeMap, KeepsTheLatestValueOfEachByte) {
  std::mt19937 dice(1);
  for (int round = 0; round < 200; ++round) {
    RangeMap<int> map;
    std::array<int, 32> model{};
    for (int value = 1; value < 12; ++value) {
      const uint64_t lower = dice() % model.size();
      const uint64_t upper = lower + 1 + dice() % (model.size() - lower);
      map.assign({lower, upper}, value);
      std::fill(model.begin() + lower, model.begin() + upper, value);
      std::array<int, 32> seen{};
      map.visit(kAllBytes, [&](Range range, int kept) {
        ASSERT_LT(range.lower, range.upper);
        for (uint64_t byte = range.lower; byte < range.upper; ++byte) seen[byte] += kept;
      });
      ASSERT_EQ(seen, model);
    }
  }
}

// Of one origin, where the first is at byte 8.
size_t conflicts(const Operation& first, const Operation& second, uint64_t start = 8, std::optional<bool> flush = {}) {
  Log log;
  History history(log, 0, 100);
  history.add(1, 0, 8, first, {&here(), Company::passive_epoch, {}});
  if (flush) history.complete({1, {0, 1}}, *flush, {});
  history.add(1, 1, start, second, {&here(), Company::passive_epoch, {}});
  return log.found.size();
}

TEST(History, FindsConflictsUntilCompletion) {
  EXPECT_EQ(conflicts(word(Action::put), word(Action::get), 11), 1);
  EXPECT_EQ(conflicts(word(Action::put), word(Action::get), 12), 0);
  EXPECT_EQ(conflicts(word(Action::get), word(Action::get)), 0);
  EXPECT_EQ(conflicts(word(Action::get), word(Action::put)), 1);
  EXPECT_EQ(conflicts(word(Action::get), word(Action::put), 8, false), 0);
  EXPECT_EQ(conflicts(word(Action::put), word(Action::put), 8, false), 1);
  EXPECT_EQ(conflicts(word(Action::put), word(Action::put), 8, true), 0);
}

TEST(History, AccumulatesMustMatch) {
  const Operation sum = word(Action::accumulate, Element::int32);
  EXPECT_EQ(conflicts(sum, word(Action::accumulate, Element::int32, Op::max)), 0);
  EXPECT_EQ(conflicts(sum, sum, 9), 1);
  EXPECT_EQ(conflicts(sum, word(Action::accumulate, Element::float32)), 1);
  EXPECT_EQ(conflicts(sum, word(Action::accumulate, Element::uint8)), 1);
  EXPECT_EQ(conflicts(sum, word(Action::accumulate, Element::uint8, Op::replace)), 0);
  EXPECT_EQ(conflicts(sum, word(Action::get)), 1);
}

TEST(History, IsBoundedAndSaysSo) {
  Log log;
  History history(log, 0, 100);
  for (uint64_t i = 0; i < 1000; ++i) {
    history.add(0, i, 8 * i, word(Action::put), {&here(), Company::none, {}});
    ASSERT_LE(history.entries(), 100);
  }
  EXPECT_GT(log.drops, 0);
  history.complete({{}, {0, 1000}}, true, {});
  EXPECT_EQ(history.entries(), 0);
}

TEST(Buffers, DeliverOnlyWhatWasIssuedBeforeTheFlush) {
  Log log;
  Buffers buffers;
  std::array<int64_t, 2> results{};
  for (int i = 0; i < 2; ++i) {
    Operation get = word(Action::get, Element::opaque, Op::no_op, reinterpret_cast<int*>(&results[i]));
    Buffers::Loan loan = buffers.borrow(log, get, here(), 0);
    get.result.base[0] = std::byte{7};
    buffers.watch(log, 5, i, i, loan);
  }
  buffers.complete(log, {{}, {0, 1}}, "a flush");
  EXPECT_EQ(results[0], 7);
  const auto peek = [&]() __attribute__((no_sanitize_address)) {
    return *reinterpret_cast<volatile int64_t*>(&results[1]);
  };
  EXPECT_EQ(peek(), 0xfffafffa);
  buffers.complete(log, {5, {0, 2}}, "a flush");
  EXPECT_EQ(results[1], 7);
  EXPECT_TRUE(log.found.empty());
}

TEST(Buffers, AreBoundedAndGetTheirRoomBack) {
  Log log;
  Buffers buffers(4 * kKiB);
  int value = 0;
  const auto put = [&](uint64_t serial) {
    Operation operation = word(Action::put, Element::opaque, Op::no_op, &value);
    Buffers::Loan loan = buffers.borrow(log, operation, here(), 0);
    buffers.watch(log, 0, serial, serial, loan);
  };
  for (uint64_t serial = 0; serial < 100; ++serial) put(serial);
  EXPECT_GT(std::exchange(log.drops, 0), 50);
  buffers.complete(log, {0, {0, 100}}, "a flush");
  put(100);
  EXPECT_EQ(log.drops, 0);
}

// A put by rank 0 and a get by rank 1, at rank 2.
size_t conflicts(Standing put, Standing get, bool target_has_told = false) {
  Comparison comparison(2, target_has_told);
  for (int origin = 0; origin < 2; ++origin) {
    Statement statement;
    statement.add(9, {0, 4}, {origin == 0 ? Touch::writes : Touch::reads}, origin == 0 ? put : get, here());
    comparison.add(origin, statement.message());
  }
  Log log;
  comparison.report(9, Finding::Kind::order, log);
  return log.found.size();
}

TEST(Origins, AreInConflictOnlyIfNeitherCanPrecede) {
  constexpr Standing kQuiet{.is_complete = true};
  constexpr Standing kTells{.is_complete = true, .precedes_telling = true};
  constexpr Standing kHears{.is_complete = true, .follows_hearing = true};
  EXPECT_EQ(conflicts(Standing(), Standing()), 1);
  EXPECT_EQ(conflicts(kTells, kHears), 0);
  EXPECT_EQ(conflicts(kHears, kTells), 0);
  EXPECT_EQ(conflicts(kTells, kTells), 1);
  EXPECT_EQ(conflicts(kQuiet, kHears), 1);
  EXPECT_EQ(conflicts(kQuiet, kHears, true), 0);
  EXPECT_EQ(conflicts(Standing(), kHears, true), 1);
}

}  // namespace
}  // namespace farside
