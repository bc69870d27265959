// MPI_Win_lock_all behaves as if it took every lock in the call, and no lock waits for long behind one that only waits.
#include <optional>

#include "fixture.hpp"

namespace farside::test {
namespace {

void tell(int rank) { MPI_Send(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD); }
void hear(int rank) { MPI_Recv(nullptr, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

// A flush makes sure that the lock is held.
void lock(int type, int target, MPI_Win win) {
  MPI_Win_lock(type, target, 0, win);
  MPI_Win_flush(target, win);
}

// Each test runs twice, since a window's first MPI_Win_lock_all meets exclusive locks that do not expect it.
using LockAll = KindTest;
INSTANTIATE_FOR(LockAll, all_kinds());

TEST_P(LockAll, WaitsForTwoExclusiveLocksTakenInOrder) {
  REQUIRE_RANKS(2);
  const Window window(kind(), 4);
  for (const int round : {1, 2}) {
    if (world.rank == 0) {
      lock(MPI_LOCK_EXCLUSIVE, 0, window);
      window.put(round, 0, 0);
      barrier();
      dawdle();
      lock(MPI_LOCK_EXCLUSIVE, world.last, window);
      window.put(round, world.last, 0);
      for (const int target : {world.last, 0}) MPI_Win_unlock(target, window);
    } else {
      barrier();
      MPI_Win_lock_all(0, window);
      for (const int target : {world.last, 0}) EXPECT_EQ(window.get(target, 0), round);
      MPI_Win_unlock_all(window);
    }
    barrier();
  }
}

TEST_P(LockAll, HoldsRanksThatItHasNotUsed) {
  REQUIRE_RANKS(2);
  const Window window(kind(), 4);
  for (const int round : {1, 2}) {
    if (world.rank == 1) {
      MPI_Win_lock_all(0, window);
      tell(0);
      dawdle();
      for (const int target : {0, world.last}) EXPECT_EQ(window.get(target, 0), round - 1);
      MPI_Win_unlock_all(window);
    } else if (world.rank == 0) {
      hear(1);
      for (const int target : {world.last, 0}) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        window.put(round, target, 0);
        MPI_Win_unlock(target, window);
      }
    }
    barrier();
  }
}

// Rank 0 reads until rank 2 has read many times, while rank 1 waits to write.
TEST_P(LockAll, ReadersPassAWriterThatWaitsForAnotherReader) {
  REQUIRE_RANKS(3);
  const Window window(kind(), 4);
  const auto begin_reading = [&](bool all) {
    all ? void(MPI_Win_lock_all(0, window)) : lock(MPI_LOCK_SHARED, 0, window);
  };
  const auto end_reading = [&](bool all) { all ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window); };
  int round = 0;
  for (const bool long_one_locks_all : {false, true}) {
    if (world.rank == 0) begin_reading(long_one_locks_all);
    barrier();
    if (world.rank == 0) {
      hear(2);
      end_reading(long_one_locks_all);
    } else if (world.rank == 1) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
      window.fetch_and_op(1, MPI_SUM, 0, 0);
      MPI_Win_unlock(0, window);
    } else if (world.rank == 2) {
      dawdle();
      for (int i = 0; i < 40; ++i) {
        begin_reading(i % 2 == 1);
        EXPECT_EQ(window.get(0, 0), round);
        end_reading(i % 2 == 1);
      }
      tell(0);
    }
    barrier();
    ++round;
  }
}

// From the second round on, a single thread opens and closes these epochs on the fast path.
TEST_P(LockAll, RepeatedEpochsExcludeWritersAndEnd) {
  const Window window(kind(), 8);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  for (int round = 1; round <= scaled(200); ++round) {
    const int target = round % world.size;
    if (round % 5 == world.rank) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
      window.put(round, target, 0);
      MPI_Win_flush(target, window);
      window.put(round, target, 1);
      MPI_Win_unlock(target, window);
    }
    EXPECT_EQ(MPI_Win_lock_all(0, window), MPI_SUCCESS);
    for (const int read : {target, 0}) EXPECT_EQ(window.get(read, 0), window.get(read, 1));
    EXPECT_EQ(MPI_Win_unlock_all(window), MPI_SUCCESS);
    EXPECT_EQ(error_class(MPI_Put(&round, 1, MPI_INT, target, window.at(target), 1, MPI_INT, window)),
              MPI_ERR_RMA_SYNC);
  }
}

}  // namespace
}  // namespace farside::test
