#include <algorithm>
#include <thread>

#include "fixture.hpp"

namespace farside::test {
namespace {

// Not atomic: right only under mutual exclusion.
void increment(const Window& window, int target, int index) {
  const int value = window.get(target, index) + 1;
  window.put(value, target, index);
  MPI_Win_flush(target, window);
}

using Locks = KindTest;
INSTANTIATE_FOR(Locks, all_kinds());

TEST_P(Locks, ExclusiveLocksExclude) {
  const int rounds = scaled(15);
  const Window window(kind(), 4);
  for (int i = 0; i < rounds * world.size; ++i) {
    const int target = i / rounds;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    increment(window, target, 0);
    MPI_Win_unlock(target, window);
  }
  window.settle();
  EXPECT_EQ(window.local(0), rounds * world.size);
}

TEST_P(Locks, LockOnSelfProtectsLoadsAndStores) {
  const int rounds = scaled(30);
  const Window window(kind(), 4);
  for (int i = 0; i < rounds; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    if (world.rank == 0) {
      const int value = window.local(0);
      MPI_Win_sync(window);  // Invites the component to serve the others.
      std::this_thread::yield();
      window.local(0) = value + 1;
    } else {
      increment(window, 0, 0);
    }
    MPI_Win_unlock(0, window);
  }
  window.settle();
  EXPECT_EQ(window.local(0), world.rank == 0 ? rounds * world.size : 0);
}

// Ranks take turns at writing and reading two halves, with no flush that would force the lock to be taken early.
void check_epochs_are_atomic(Kind kind, bool read_with_lock_all) {
  const int largest = scaled(10000);
  const Window window(kind, 8 * largest);
  for (int round = 0; round < scaled(60); ++round) {
    const int count = round % 5 ? 1 : largest;
    std::vector<int> values(2 * count, round * world.size + world.rank);
    const auto both_halves = [&](auto call) {
      for (const int half : {0, 1})
        call(&values[half * count], count, MPI_INT, 0, window.at(0, 4 * half * largest), count, MPI_INT, window);
    };
    if ((round + world.rank) % 2) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      both_halves(MPI_Put);
      MPI_Win_unlock(0, window);
      continue;
    }
    read_with_lock_all ? MPI_Win_lock_all(0, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    both_halves(MPI_Get);
    read_with_lock_all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
    EXPECT_TRUE(std::equal(values.begin(), values.begin() + count, values.begin() + count)) << "round " << round;
  }
}

TEST_P(Locks, SharedLockSeesWholeExclusiveEpochs) { check_epochs_are_atomic(kind(), false); }
TEST_P(Locks, LockAllSeesWholeExclusiveEpochs) { check_epochs_are_atomic(kind(), true); }

// Rank 0 holds a lock on the last rank for a while, and the others must see only what it leaves behind.
void check_holder_blocks_others(Kind kind, const std::function<void(MPI_Win)>& lock,
                                const std::function<void(MPI_Win)>& unlock, int waiting_type) {
  const Window window(kind, 4);
  if (world.rank == 0) {
    lock(window);
    window.fetch_and_op(1, MPI_REPLACE, world.last, 0);
    barrier();
    dawdle();
    window.fetch_and_op(2, MPI_REPLACE, world.last, 0);
    unlock(window);
  } else {
    barrier();
    MPI_Win_lock(waiting_type, world.last, 0, window);
    EXPECT_EQ(window.get(world.last, 0), 2);
    MPI_Win_unlock(world.last, window);
  }
}

TEST_P(Locks, ConflictingLocksWaitForTheHolder) {
  REQUIRE_RANKS(2);
  for (const auto& [held, wanted] : {std::pair(MPI_LOCK_EXCLUSIVE, MPI_LOCK_EXCLUSIVE),
                                     {MPI_LOCK_EXCLUSIVE, MPI_LOCK_SHARED},
                                     {MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}})
    check_holder_blocks_others(
        kind(), [type = held](MPI_Win win) { MPI_Win_lock(type, world.last, 0, win); },
        [](MPI_Win win) { MPI_Win_unlock(world.last, win); }, wanted);
  check_holder_blocks_others(
      kind(), [](MPI_Win win) { MPI_Win_lock_all(0, win); }, MPI_Win_unlock_all, MPI_LOCK_EXCLUSIVE);
}

TEST_P(Locks, SharedLocksAreHeldTogether) {
  const Window window(kind(), 4);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
  window.fetch_and_op(1, MPI_SUM, 0, 0);
  barrier();
  EXPECT_EQ(window.get(0, 0), world.size);
  MPI_Win_unlock(0, window);
}

TEST_P(Locks, ExclusiveWaiterGetsThroughAStreamOfSharedLockers) {
  const Window window(kind(), 4);
  const auto read_shared = [&] {
    MPI_Win_lock(MPI_LOCK_SHARED, world.last, 0, window);
    const int value = window.get(world.last, 0);
    std::this_thread::yield();  // Held for longer than it is free, so that the readers overlap.
    MPI_Win_unlock(world.last, window);
    return value;
  };
  EXPECT_EQ(read_shared(), 0);
  barrier();
  if (world.rank == 0) {
    dawdle();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.last, 0, window);
    increment(window, world.last, 0);
    MPI_Win_unlock(world.last, window);
  }
  int seen = 0;
  while (seen == 0) seen = read_shared();
  EXPECT_EQ(seen, 1);
}

TEST_P(Locks, SeveralTargetsAtOnce) {
  const Window window(kind(), 4);
  for (int target = 0; target < world.size; ++target) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    increment(window, target, 0);
  }
  for (int i = 0; i < world.size; ++i) MPI_Win_unlock((world.rank + i) % world.size, window);
  window.settle();
  EXPECT_EQ(window.local(0), world.size);
}

TEST_P(Locks, NoCheckAndEmptyEpochsLeaveTheLockFree) {
  const Window window(kind(), 4);
  for (const int assertion : {MPI_MODE_NOCHECK, 0}) {
    for (const int type : {MPI_LOCK_SHARED, MPI_LOCK_EXCLUSIVE}) {
      MPI_Win_lock(type, world.next, assertion, window);
      MPI_Win_unlock(world.next, window);
      MPI_Win_lock(type, world.next, assertion, window);
      increment(window, world.next, 0);
      MPI_Win_unlock(world.next, window);
    }
    barrier();
    MPI_Win_lock_all(assertion, window);
    increment(window, world.next, 0);
    MPI_Win_unlock_all(window);
    barrier();
  }
  window.settle();
  EXPECT_EQ(window.local(0), 6);
}

// The queue lock of Mellor-Crummey and Scott. Links hold a rank plus one.
TEST_P(Locks, QueueLockBuiltFromAtomics) {
  enum Index { tail, successor, blocked, counter };
  const int rounds = scaled(15);
  const int self = world.rank + 1;
  const Window window(kind(), 16);
  const auto read = [&](int index) { return window.fetch_and_op(0, MPI_NO_OP, world.rank, index); };
  const auto write = [&](int value, int target, int index) {
    return window.fetch_and_op(value, MPI_REPLACE, target, index);
  };
  window.epoch([&] {
    for (int i = 0; i < rounds; ++i) {
      write(0, world.rank, successor);
      write(1, world.rank, blocked);
      if (const int predecessor = write(self, 0, tail)) {
        write(self, predecessor - 1, successor);
        poll_until([&] { return read(blocked) == 0; });
      }
      increment(window, world.last, counter);
      if (window.compare_and_swap(0, self, 0, tail) == self) continue;
      poll_until([&] { return read(successor) != 0; });
      write(0, read(successor) - 1, blocked);
    }
  });
  EXPECT_EQ(window.local(counter), world.rank == world.last ? rounds * world.size : 0);
}

using Flush = KindTest;
INSTANTIATE_FOR(Flush, all_kinds());

// The barrier travels apart from the data, so only the flush can have delivered it.
TEST_P(Flush, CompletesAtTheTarget) {
  const int largest = scaled(50000);
  const Window window(kind(), 4 * largest);
  window.epoch([&] {
    for (int round = 1; round <= 12; ++round) {
      const int count = round % 3 ? round : largest;
      const std::vector<int> values(count, round);
      const MPI_Aint where = window.at(world.next);
      if (round % 4 < 2)
        MPI_Put(values.data(), count, MPI_INT, world.next, where, count, MPI_INT, window);
      else
        MPI_Accumulate(values.data(), count, MPI_INT, world.next, where, count, MPI_INT, MPI_MAX, window);
      if (round > 6) MPI_Win_flush_local(world.next, window);
      round % 2 ? MPI_Win_flush(world.next, window) : MPI_Win_flush_all(window);
      barrier();
      MPI_Win_sync(window);
      EXPECT_TRUE(all_equal(window.data<int>(), count, round));
      barrier();
    }
  });
}

// Dekker's pattern: each rank stores, flushes and loads its neighbour's word, so some rank must see a new value.
TEST_P(Flush, LaterLoadsDoNotPassTheStore) {
  const int rounds = scaled(100);
  const Window window(kind(), 4 * rounds);
  std::vector<int> seen(rounds);
  window.epoch([&] {
    for (int i = 0; i < rounds; ++i) {
      const int one = 1;
      if (i % 10 == 0) barrier();
      window.put(one, world.next, i);
      MPI_Win_flush(world.next, window);
      seen[i] = window.get(world.rank, i);
    }
  });
  MPI_Allreduce(MPI_IN_PLACE, seen.data(), rounds, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  EXPECT_TRUE(all_equal(seen.data(), rounds, 1));
}

TEST_P(Flush, SyncPublishesLocalStores) {
  const Window window(kind(), 4);
  window.epoch([&] {
    for (int round = 1; round <= 5; ++round) {
      window.local(0) = round;
      MPI_Win_sync(window);
      barrier();
      EXPECT_EQ(window.get(world.next, 0), round);
      barrier();
    }
  });
}

}  // namespace
}  // namespace farside::test
