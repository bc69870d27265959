#include <algorithm>
#include <deque>
#include <thread>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {
namespace {

constexpr int thread_count = 3;

class Threads : public KindTest {
 protected:
  void SetUp() override {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    if (!options.threads) GTEST_SKIP() << "needs --threads";
    if (level != MPI_THREAD_MULTIPLE) GTEST_SKIP() << "this MPI lacks MPI_THREAD_MULTIPLE";
    KindTest::SetUp();
  }

  static void in_parallel(int count, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads(count);
    for (int i = 0; i < count; ++i) threads[i] = std::jthread(work, i);
  }
};
INSTANTIATE_FOR(Threads, all_kinds());

TEST_P(Threads, AtomicsInOneEpoch) {
  constexpr int count = 300;
  const int rounds = scaled(60);
  const Window window(kind(), 4 * count);
  const std::vector<int> ones(count, 1);
  window.epoch([&] {
    in_parallel(thread_count, [&](int) {
      for (int i = 0, previous = -1; i < rounds; ++i) {
        MPI_Accumulate(ones.data(), count, MPI_INT, 0, window.at(0), count, MPI_INT, MPI_SUM, window);
        const int seen = window.fetch_and_op(1, MPI_SUM, 0, 0);
        EXPECT_GT(seen, previous);
        previous = seen;
      }
    });
  });
  const int total = world.rank == 0 ? rounds * thread_count * world.size : 0;
  EXPECT_EQ(window.local(0), 2 * total);
  EXPECT_TRUE(all_equal(window.data<int>() + 1, count - 1, total));
}

// The threads' elements interleave, through one derived type that all use for the first time together.
TEST_P(Threads, EachFlushAndRequestCoversItsOwnThreadsData) {
  const int largest = scaled(8000);
  const Window window(kind(), 4 * largest * thread_count);
  const Layout column = resized(0, 4 * thread_count, predefined(MPI_INT, 4));
  window.epoch([&] {
    in_parallel(thread_count, [&](int thread) {
      const MPI_Aint where = window.at(world.next, 4 * thread);
      for (int round = 1; round <= scaled(30); ++round) {
        const int count = round % 3 ? round : largest;
        std::vector<int> values(count, 10 * round + thread);
        MPI_Put(values.data(), count, MPI_INT, world.next, where, count, column, window);
        thread % 2 ? MPI_Win_flush_all(window) : MPI_Win_flush(world.next, window);
        std::fill(values.begin(), values.end(), 0);
        MPI_Request request;
        MPI_Rget(values.data(), count, MPI_INT, world.next, where, count, column, window, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_TRUE(all_equal(values.data(), count, 10 * round + thread));
      }
    });
  });
}

TEST_P(Threads, EachLocksItsOwnTarget) {
  const int rounds = scaled(20);
  const Window window(kind(), 4);
  in_parallel(world.size, [&](int target) {
    for (int i = 0; i < rounds; ++i) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
      const int value = window.get(target, 0) + 1;
      window.put(value, target, 0);
      MPI_Win_unlock(target, window);
    }
  });
  window.settle();
  EXPECT_EQ(window.local(0), rounds * world.size);
}

TEST_P(Threads, AllWaitForTheLockThatOneOfThemHasAskedFor) {
  REQUIRE_RANKS(2);
  const Window window(kind(), 4);
  if (world.rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  barrier();
  if (world.rank == 0) {
    dawdle();
    window.put(thread_count, 0, 0);
    MPI_Win_unlock(0, window);
  } else {
    MPI_Win_lock_all(0, window);
    in_parallel(thread_count, [&](int) { EXPECT_EQ(window.get(0, 0), thread_count); });
    MPI_Win_unlock_all(window);
  }
}

TEST_P(Threads, EachCreatesAndFencesItsOwnWindows) {
  std::deque<SplitComm> comms;
  for (int i = 0; i < thread_count; ++i) comms.emplace_back(0, world.rank);
  in_parallel(thread_count, [&](int thread) {
    for (int round = 1; round <= 3; ++round) {
      const Window window(kind(), 4, {.comm = comms[thread]});
      const int value = 10 * round + thread;
      MPI_Win_fence(0, window);
      window.put(value, world.next, 0);
      MPI_Win_fence(0, window);
      EXPECT_EQ(window.local(0), value);
    }
  });
}

TEST_P(Threads, OneExposesWhileAnotherAccesses) {
  const Window window(kind(), 4);
  in_parallel(2, [&](int thread) {
    const Group peer({thread == 0 ? world.previous : world.next});
    for (int round = 1; round <= scaled(20); ++round) {
      if (thread == 0) {
        MPI_Win_post(peer, 0, window);
        MPI_Win_wait(window);
        EXPECT_EQ(window.local(0), round);
      } else {
        MPI_Win_start(peer, 0, window);
        window.put(round, world.next, 0);
        MPI_Win_complete(window);
      }
    }
  });
}

}  // namespace
}  // namespace farside::test
