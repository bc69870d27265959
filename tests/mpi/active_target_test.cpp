#include <algorithm>
#include <numeric>
#include <random>

#include "fixture.hpp"

namespace farside::test {
namespace {

using Fence = KindTest;
INSTANTIATE_FOR(Fence, all_kinds());

// The ranks first meet in the barrier of MPI_Win_free, which some leave long before others.
TEST_P(Fence, EndsALargeWindowThatWasNeverUsed) {
  for (int round = 0; round < 10; ++round) {
    const Window window(kind(), 16 * mib, {.zeroed = false});
    EXPECT_NE(window.data(), nullptr);
  }
}

TEST_P(Fence, WithAssertions) {
  const Window window(kind(), 8);
  for (int round = 1; round <= 5; ++round) {
    int fetched = 0;
    window.local(1) = 10 * round;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    window.put(round, world.next, 0);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, window);
    EXPECT_EQ(window.local(0), round);
    MPI_Get(&fetched, 1, MPI_INT, world.previous, window.at(world.previous, 4), 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOSUCCEED, window);
    EXPECT_EQ(fetched, 10 * round);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, window);
  }
}

// Only one rank is late, and nobody may touch its memory before it has called the fence.
TEST_P(Fence, AccessesWaitForTheTargetsFence) {
  const Window window(kind(), 4);
  const int one = 1;
  for (int late = 0; late < world.size; ++late) {
    if (world.rank == late) dawdle();
    window.local(0) = 100;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Accumulate(&one, 1, MPI_INT, late, window.at(late), 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    EXPECT_EQ(window.local(0), world.rank == late ? 100 + world.size : 100);
  }
}

// A third rank reads in each epoch what another wrote in the one before, with no other synchronisation.
TEST_P(Fence, BackToBackEpochsDoNotOvertakeEachOther) {
  const int largest = scaled(25000);
  const Window window(kind(), 4 * largest);
  std::vector<int> values(largest);
  MPI_Win_fence(0, window);
  for (int round = 1; round <= scaled(40); ++round) {
    const int count = round % 5 ? 1 : largest;
    const int target = round % world.size;
    std::fill_n(values.begin(), count, round);
    if (world.previous == target)
      MPI_Put(values.data(), count, MPI_INT, target, window.at(target), count, MPI_INT, window);
    MPI_Win_fence(0, window);
    int last = 0;
    MPI_Get(&last, 1, MPI_INT, target, window.at(target, 4 * (count - 1)), 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    EXPECT_EQ(last, round);
  }
}

// Ranks that have sent nothing signal a fence in another way than those that have, and may not pass them.
TEST_P(Fence, OneWriterAtATimeAmongEmptyEpochs) {
  // Long enough to be still under way when other ranks have heard from the writer.
  constexpr int count = 128 * kib;
  const Window window(kind(), 4 * count);
  std::vector<int> values(count);
  std::mt19937_64 dice(options.seed);
  const auto any_rank = [&] { return static_cast<int>(dice() % world.size); };
  MPI_Win_fence(0, window);
  for (int round = 1; round <= 40; ++round) {
    const int writer = any_rank();
    const int target = any_rank();
    const int reader = any_rank();
    values.back() = round;
    if (world.rank == writer) MPI_Put(values.data(), count, MPI_INT, target, window.at(target), count, MPI_INT, window);
    MPI_Win_fence(0, window);
    for (auto empty = dice() % 3; empty > 0; --empty) MPI_Win_fence(dice() % 2 ? MPI_MODE_NOPRECEDE : 0, window);
    int seen = round;
    if (world.rank == reader)
      MPI_Get(&seen, 1, MPI_INT, target, window.at(target, 4 * (count - 1)), 1, MPI_INT, window);
    EXPECT_TRUE(world.rank != target || window.local(count - 1) == round) << round;
    MPI_Win_fence(0, window);
    EXPECT_EQ(seen, round);
  }
}

// A fence that no operation follows opens no epoch.
TEST_P(Fence, OtherModesMayFollow) {
  const Window window(kind(), 4);
  MPI_Win_fence(0, window);
  window.epoch([&] { window.fetch_and_op(1, MPI_SUM, world.next, 0); });
  EXPECT_EQ(window.local(0), 1);
  barrier();
  MPI_Win_fence(0, window);
  MPI_Win_post(Group({world.previous}), 0, window);
  MPI_Win_start(Group({world.next}), 0, window);
  window.put(world.rank, world.next, 0);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  EXPECT_EQ(window.local(0), world.previous);
}

using PostStart = KindTest;
INSTANTIATE_FOR(PostStart, all_kinds());

void put_to_next(const Window& window, int value, int assertion = 0) {
  MPI_Win_start(Group({world.next}), assertion, window);
  window.put(value, world.next, 0);
  MPI_Win_complete(window);
}

bool exposure_has_ended(const Window& window) {
  int ended = 0;
  MPI_Win_test(window, &ended);
  return ended != 0;
}

TEST_P(PostStart, PollingOnlyWithTest) {
  const Window window(kind(), 4);
  for (int round = 1; round <= 3; ++round) {
    MPI_Win_post(Group({world.previous}), 0, window);
    EXPECT_FALSE(exposure_has_ended(window));
    barrier();
    if (world.rank == 0) put_to_next(window, round);
    poll_until([&] { return exposure_has_ended(window); });
    EXPECT_EQ(window.local(0), round);
    if (world.rank != 0) put_to_next(window, round);
  }
}

TEST_P(PostStart, EmptyGroups) {
  const Window window(kind(), 4);
  MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
  EXPECT_TRUE(exposure_has_ended(window));
}

TEST_P(PostStart, NoCheckAlternatesWithCheckedEpochs) {
  const Window window(kind(), 4);
  for (int round = 1; round <= 6; ++round) {
    const int assertion = round % 2 ? MPI_MODE_NOCHECK : 0;
    if (round == 4 && world.rank == 0) dawdle();
    window.local(0) = -1;
    MPI_Win_post(Group({world.previous}), assertion, window);
    if (assertion) barrier();
    put_to_next(window, round, assertion);
    MPI_Win_wait(window);
    EXPECT_EQ(window.local(0), round);
  }
}

TEST_P(PostStart, GetWaitsForThePost) {
  const Window window(kind(), 4);
  int fetched = 0;
  if (world.rank == 0) dawdle();
  window.local(0) = 1 + world.rank;
  MPI_Win_post(Group({world.previous}), MPI_MODE_NOPUT, window);
  MPI_Win_start(Group({world.next}), 0, window);
  MPI_Get(&fetched, 1, MPI_INT, world.next, window.at(world.next), 1, MPI_INT, window);
  MPI_Win_complete(window);
  EXPECT_EQ(fetched, 1 + world.next);
  MPI_Win_wait(window);
  window.local(0) = -1;
}

// Ranks drift apart, so posts for later epochs arrive early. Groups include self, and members that get no operation.
TEST_P(PostStart, ManyEpochsWithChangingGroups) {
  enum Link { none, silent, writes };
  const Window window(kind(), 4 * world.size);
  for (int round = 1; round <= scaled(100); ++round) {
    const Bytes draws = noise(world.size * world.size, round);
    const auto link = [&](int origin, int target) {
      return std::min<int>(draws[origin * world.size + target] % 4, writes);
    };
    std::vector<int> origins;
    std::vector<int> targets;
    for (int peer = world.last; peer >= 0; --peer) {
      if (link(peer, world.rank) != none) origins.push_back(peer);
      if (link(world.rank, peer) != none) targets.push_back(peer);
      window.local(peer) = 0;
    }
    MPI_Win_post(Group(origins), 0, window);
    MPI_Win_start(Group(targets), 0, window);
    for (const int target : targets)
      if (link(world.rank, target) == writes) window.put(round, target, world.rank);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    for (int peer = 0; peer < world.size; ++peer)
      EXPECT_EQ(window.local(peer), link(peer, world.rank) == writes ? round : 0);
  }
}

// Rank 0 is exposed to all the others at once, while it visits them in one access epoch each.
TEST_P(PostStart, EarlyPostsAreKeptForLaterStarts) {
  REQUIRE_RANKS(2);
  const Window window(kind(), 4 * world.size);
  if (world.rank == 0) {
    std::vector<int> others(world.last);
    std::iota(others.begin(), others.end(), 1);
    MPI_Win_post(Group(others), 0, window);
    barrier();
    for (int target = world.last; target > 0; --target) {
      MPI_Win_start(Group({target}), 0, window);
      window.put(target, target, 0);
      MPI_Win_complete(window);
    }
    MPI_Win_wait(window);
    for (const int origin : others) EXPECT_EQ(window.local(origin), origin);
  } else {
    const Group root({0});
    MPI_Win_post(root, 0, window);
    barrier();
    MPI_Win_wait(window);
    EXPECT_EQ(window.local(0), world.rank);
    MPI_Win_start(root, 0, window);
    window.put(world.rank, 0, world.rank);
    MPI_Win_complete(window);
  }
}

}  // namespace
}  // namespace farside::test
