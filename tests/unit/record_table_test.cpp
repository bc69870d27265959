// Which records a window keeps, and what they cost.
#include "osc/setup/record_table.hpp"

#include <gtest/gtest.h>
#include <malloc.h>

#include "builders.hpp"

namespace farside::test {
namespace {

constexpr std::array kNeighbours{3, 7, 11};

std::vector<Record> uniform_records(size_t ranks) {
  std::vector<Record> records;
  for (uint64_t rank = 1; rank <= ranks; ++rank)
    records.push_back(make_record(RemoteAddress(rank << 33), {RemoteAddress(rank << 34), 4096}, 8, true));
  return records;
}

RecordTable table_of(const std::vector<Record>& records) {
  RecordTable table(records.size(), kNeighbours);
  EXPECT_TRUE(table.empty());
  table.keep(records);
  EXPECT_FALSE(table.empty());
  return table;
}

void expect_all_kept(const std::vector<Record>& records) {
  const RecordTable table = table_of(records);
  for (int rank = 0; rank < std::ssize(records); ++rank) {
    ASSERT_EQ(table[rank].state, records[rank].state);
    ASSERT_EQ(table.stand_in_for(rank), nullptr);
  }
}

size_t heap_taken_by(const std::vector<Record>& records) {
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = in_use();
  const RecordTable table = table_of(records);
  return in_use() - before;
}

TEST(RecordTable, SmallWindowKeepsAll) { expect_all_kept(uniform_records(RecordTable::kMostRanksAlwaysKept)); }

TEST(RecordTable, OneRankWithAnotherSizeOrUnitOrWithKeysMakesItKeepAll) {
  std::array cases{uniform_records(100), uniform_records(100), uniform_records(100)};
  ++cases[0].back().memory.size;
  ++cases[1].back().unit;
  ++cases[2].back().state_key_length;
  for (const std::vector<Record>& records : cases) expect_all_kept(records);
}

TEST(RecordTable, LargeUniformWindowKeepsOnlyItsHost) {
  const std::vector<Record> records = uniform_records(100);
  const RecordTable table = table_of(records);
  for (int rank = 0; rank < std::ssize(records); ++rank) {
    const bool is_neighbour = std::count(kNeighbours.begin(), kNeighbours.end(), rank) > 0;
    ASSERT_EQ(table[rank].state, records[is_neighbour ? rank : 0].state);
    ASSERT_EQ(table.stand_in_for(rank), is_neighbour ? nullptr : &table[rank]);
  }
}

TEST(RecordTable, RankCostsNothingIfUniformAndElse32Bytes) {
  constexpr size_t kRanks = 100'000;
  constexpr size_t kFixed = 8 * kKiB;
  std::vector<Record> records = uniform_records(kRanks);
  if (mallinfo2().uordblks == 0) GTEST_SKIP() << "a sanitizer has replaced malloc";
  EXPECT_LE(heap_taken_by(records), kFixed);
  ++records.back().unit;
  EXPECT_LE(heap_taken_by(records), 32 * kRanks + kFixed);
}

}  // namespace
}  // namespace farside::test
