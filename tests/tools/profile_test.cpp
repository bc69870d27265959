// The profile's table and timeline, without MPI.
#include <gtest/gtest.h>

#include <algorithm>

#include "osc/tools/timeline.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

std::string table_of(const Profile& profile) {
  std::string table;
  for (const std::string& line : profile.table(2, 10s)) table += line + "\n";
  return table;
}

Usage waiting(CallKind call, int rank, uint64_t seconds) {
  Usage usage;
  usage.counts[Usage::windows] = 1;
  usage.in_call[static_cast<size_t>(call)] = usage.for_rank[rank] = seconds * 1'000'000'000;
  return usage;
}

TEST(Profile, SumsRanksAndPutsTheLongestFirst) {
  const Caller maker{"MPI_Win_create", "", 0};
  Profile job;
  for (int rank = 0; rank < 2; ++rank) {
    Profile own;
    own.add("a", maker, waiting(CallKind::flush, 0, 1));
    own.add("b", maker, waiting(CallKind::fence, rank, 2 + rank));
    job.add(own.message());
  }
  EXPECT_EQ(table_of(job),
            "profile of 2 ranks over 10.000 s, summed over the ranks\n"
            "     s waited   operations        bytes  round trips   lock waits  window\n"
            "        5.000            0            0            0            0  b (2 times), MPI_Win_create\n"
            "           in  fence 5.000\n"
            "          for  rank 1: 3.000, rank 0: 2.000\n"
            "         hint  ranks wait for others to reach the epoch's end; balance the work, or use passive epochs\n"
            "        2.000            0            0            0            0  a (2 times), MPI_Win_create\n"
            "           in  flush 2.000\n"
            "          for  rank 0: 2.000\n");
}

TEST(Profile, SumsWhatItDoesNotList) {
  Profile profile;
  for (int i = 0; i < 25; ++i) profile.add(std::to_string(i), {}, waiting(CallKind::flush, 0, 1));
  EXPECT_NE(table_of(profile).find("5.000            0            0            0            0  5 other"),
            std::string::npos);
}

TEST(Timeline, KeepsTheLongWaits) {
  Timeline timeline(10);
  const auto title = std::make_shared<const std::string>("w");
  for (uint64_t i = 0; i < 1000; ++i)
    timeline.add({title, i * 1'000'000, i == 3 ? 500'000U : 2000U, 0, -1, CallKind::fence, false});
  const std::string json = timeline.json(0, 0);
  EXPECT_LE(std::ranges::count(json, '\n'), 10);
  EXPECT_NE(json.find(R"("ts":3000.000,"dur":500.000)"), std::string::npos);
  EXPECT_NE(json.find("waits of at least 4 us"), std::string::npos);
}

TEST(Timeline, NamesStayText) {
  EXPECT_EQ(json_string("\"}\\\n"), R"("\u0022}\u005c\u000a")");
  EXPECT_EQ(json_string("\xc3\xa9 \xf0\x9f\x98\x80"), "\"\xc3\xa9 \xf0\x9f\x98\x80\"");
  EXPECT_EQ(json_string("\xff \xc3 \xc0\x80 \xed\xa0\x80 \xe2"), "\"? ? ?? ??? ?\"");
}

}  // namespace
}  // namespace farside
