// These tests measure no time: without progress they never end.
#include <algorithm>
#include <array>
#include <numeric>

#include "fixture.hpp"

namespace farside::test {
namespace {

constexpr int one = 1;

// Targets that make no MPI call, which need asynchronous progress.
class Progress : public KindTest {
 protected:
  enum Index { away, done, counter, payload };

  void SetUp() override {
    REQUIRE_RANKS(2);
    KindTest::SetUp();
  }

  // Rank 0 runs `visit` on each other rank, which meanwhile calls only `pass_time`.
  static void visit_absent_targets(const Window& window, const std::function<void(int)>& visit,
                                   const std::function<void()>& pass_time) {
    if (world.rank != 0) {
      window.local(away) = 1;
      while (window.local(done) == 0) pass_time();
    }
    for (int target = 1; target < world.size && world.rank == 0; ++target) {
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
      poll_until([&] { return window.get(target, away) == 1; });
      MPI_Win_unlock(target, window);
      visit(target);
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
      window.put(one, target, done);
      MPI_Win_unlock(target, window);
    }
    window.settle();
  }

  static void check_small_operations(const std::function<void()>& pass_time) {
    const Window window(kind(), 16);
    const auto visit = [&](int target) {
      const int value = 42;
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
      EXPECT_EQ(window.fetch_and_op(5, MPI_SUM, target, counter), 0);
      EXPECT_EQ(window.compare_and_swap(6, 5, target, counter), 5);
      window.put(value, target, payload);
      MPI_Win_flush(target, window);
      EXPECT_EQ(window.get(target, payload), 42);
      MPI_Win_unlock(target, window);
    };
    visit_absent_targets(window, visit, pass_time);
    EXPECT_EQ(window.local(counter), world.rank == 0 ? 0 : 6);
    EXPECT_EQ(window.local(payload), world.rank == 0 ? 0 : 42);
  }
};
INSTANTIATE_FOR(Progress, all_kinds());

TEST_P(Progress, TargetThatComputes) {
  check_small_operations([] {});
}

TEST_P(Progress, TargetThatSleeps) { check_small_operations(dawdle); }

// The first few may go directly, and the rest as a batch.
TEST_P(Progress, AccumulatesWithoutAFlushKeepTheirOrder) {
  const Window window(kind(), 16);
  const auto visit = [&](int target) {
    std::array<int, 40> values{};
    std::array<int, 40> before{};
    std::iota(values.begin(), values.end(), 1);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    for (size_t i = 0; i < values.size(); ++i)
      MPI_Fetch_and_op(&values[i], &before[i], MPI_INT, target, window.at(target, 4 * counter), MPI_REPLACE, window);
    MPI_Win_unlock(target, window);
    for (size_t i = 0; i < values.size(); ++i) EXPECT_EQ(before[i], values[i] - 1);
  };
  visit_absent_targets(window, visit, dawdle);
}

TEST_P(Progress, LargeTransfersWithATargetThatSleeps) {
  const int size = scaled(mib);
  const Window window(kind(), 4 * payload + size);
  const Bytes sent = noise(size, 1);
  const auto visit = [&](int target) {
    const MPI_Aint where = window.at(target, 4 * payload);
    Bytes fetched(size);
    MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
    MPI_Put(sent.data(), size, MPI_BYTE, target, where, size, MPI_BYTE, window);
    MPI_Win_flush(target, window);
    MPI_Get(fetched.data(), size, MPI_BYTE, target, where, size, MPI_BYTE, window);
    MPI_Win_flush(target, window);
    MPI_Accumulate(sent.data(), size, MPI_BYTE, target, where, size, MPI_BYTE, MPI_BXOR, window);
    MPI_Win_unlock(target, window);
    EXPECT_TRUE(same_bytes(fetched.data(), sent));
  };
  visit_absent_targets(window, visit, dawdle);
  EXPECT_TRUE(same_bytes(window.data<int>() + payload, Bytes(size)));
}

// The target changes sides every few operations, so that some are in flight at each change.
TEST_P(Progress, TargetThatSwitchesBetweenPollingAndComputing) {
  constexpr int count = 600;
  const int rounds = scaled(60);
  const int total = rounds * world.last;
  const Window window(kind(), 4 * (payload + count));
  const std::vector<int> ones(count, 1);
  window.epoch([&] {
    for (int seen = 0, turn = 0; world.rank == 0 && seen < total; ++turn) {
      const int goal = std::min(total, seen + 1 + turn % 5);
      poll_until([&] {
        if (turn % 2) MPI_Win_sync(window);
        return (seen = window.local(counter)) >= goal;
      });
    }
    for (int round = 0, previous = -1; world.rank != 0 && round < rounds; ++round) {
      MPI_Accumulate(ones.data(), count, MPI_INT, 0, window.at(0, 4 * payload), count, MPI_INT, MPI_SUM, window);
      const int ticket = window.fetch_and_op(1, MPI_SUM, 0, counter);
      EXPECT_GT(ticket, previous);
      previous = ticket;
    }
  });
  EXPECT_TRUE(all_equal(window.data<int>() + counter, 1 + count, world.rank == 0 ? total : 0));
}

// Loops that call just one MPI function, which must serve the other ranks.
using Polling = KindTest;
INSTANTIATE_FOR(Polling, all_kinds());

// Passes a token round the ring. A rank's flush cannot return until the next rank, in `has_token`, serves it.
void pass_token(const Window& window, const std::function<bool()>& has_token) {
  window.epoch([&] {
    if (world.rank != 0) poll_until(has_token);
    EXPECT_EQ(window.fetch_and_op(1, MPI_REPLACE, world.next, 0), 0);
    poll_until(has_token);
  });
  EXPECT_EQ(window.local(0), 1);
}

void pass_token_polling_with(Kind kind, int (*poll)(MPI_Win)) {
  const Window window(kind, 4);
  pass_token(window, [&] {
    poll(window);
    return window.local(0) == 1;
  });
}

TEST_P(Polling, OnlySync) { pass_token_polling_with(kind(), MPI_Win_sync); }

TEST_P(Polling, OnlyFlushAll) { pass_token_polling_with(kind(), MPI_Win_flush_all); }

TEST_P(Polling, OnlyFlush) {
  pass_token_polling_with(kind(), [](MPI_Win win) { return MPI_Win_flush(world.rank, win); });
}

TEST_P(Polling, OnlyAtomicReadsOfOwnMemory) {
  const Window window(kind(), 4);
  pass_token(window, [&] { return window.fetch_and_op(0, MPI_NO_OP, world.rank, 0) == 1; });
}

TEST_P(Polling, OnlySyncOfAnotherWindow) {
  const Window window(kind(), 4);
  const Window other(kind(), 4);
  other.epoch([&] {
    pass_token(window, [&] {
      MPI_Win_sync(other);
      return window.local(0) == 1;
    });
  });
}

void sync_until_set(const Window& window) {
  poll_until([&] {
    MPI_Win_sync(window);
    return window.local(0) != 0;
  });
}

TEST_P(Polling, UnflushedPutArrivesWhileTheOriginBlocksInRecv) {
  REQUIRE_RANKS(2);
  const Window window(kind(), 4);
  window.epoch([&] {
    if (world.rank == 0) {
      int echo = 0;
      window.put(one, world.last, 0);
      MPI_Recv(&echo, 1, MPI_INT, world.last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      EXPECT_EQ(echo, 1);
    } else if (world.rank == world.last) {
      sync_until_set(window);
      MPI_Send(window.data(), 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
  });
}

TEST_P(Polling, UnflushedPutArrivesWhileTheOriginIsBusyWithAnotherRank) {
  REQUIRE_RANKS(3);
  const Window window(kind(), 4);
  window.epoch([&] {
    if (world.rank == 0) {
      window.put(one, 1, 0);
      for (int has_echo = 0; has_echo == 0;) {
        MPI_Accumulate(&one, 1, MPI_INT, 2, window.at(2), 1, MPI_INT, MPI_MAX, window);
        MPI_Iprobe(1, 0, MPI_COMM_WORLD, &has_echo, MPI_STATUS_IGNORE);
      }
      int echo = 0;
      MPI_Recv(&echo, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      EXPECT_EQ(echo, 1);
    } else if (world.rank == 1) {
      sync_until_set(window);
      MPI_Send(window.data(), 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
  });
}

TEST_P(Polling, SyncServesPointToPointTraffic) {
  REQUIRE_RANKS(2);
  constexpr int size = 256 * kib;
  const Window window(kind(), 4);
  const Bytes sent = noise(size, 1);
  window.epoch([&] {
    if (world.rank == 0) {
      MPI_Ssend(sent.data(), size, MPI_BYTE, world.last, 0, MPI_COMM_WORLD);
      window.fetch_and_op(1, MPI_REPLACE, world.last, 0);
    } else if (world.rank == world.last) {
      Bytes received(size);
      MPI_Request request;
      MPI_Irecv(received.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
      sync_until_set(window);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      EXPECT_TRUE(same_bytes(received.data(), sent));
    }
  });
}

TEST_P(Progress, BurstOfAccumulatesArrivesWhileTheOriginComputes) {
  constexpr int count = 10000;
  const Window window(kind(), 16);
  window.epoch([&] {
    for (int i = 0; i < count && world.rank == 0; ++i)
      MPI_Accumulate(&one, 1, MPI_INT, 1, window.at(1, 4 * counter), 1, MPI_INT, MPI_SUM, window);
    while (world.rank == 0 && window.local(done) == 0) dawdle();
    if (world.rank != 1) return;
    poll_until([&] { return window.local(counter) == count; });
    window.put(one, 0, done);
  });
  EXPECT_EQ(window.local(counter), world.rank == 1 ? count : 0);
}

}  // namespace
}  // namespace farside::test
