// Faults that users have reported against other one-sided implementations. The target that computes is in
// progress_test.cpp.
#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {
namespace {

using ReportedFaults = KindTest;
INSTANTIATE_FOR(ReportedFaults, all_kinds());

TEST_P(ReportedFaults, Ring) {
  const Window window(kind(), 4 * (world.rank + 2), {.unit = 4});
  const int value = 100 + world.rank;
  MPI_Win_fence(0, window);
  window.put(value, world.next, 1);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.local(0), 0);
  EXPECT_EQ(window.local(1), 100 + world.previous);
}

TEST_P(ReportedFaults, CompareAndSwapOfEveryWidth) {
  const Window window(kind(), 32);
  MPI_Datatype types[] = {MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T};
  const std::int64_t wanted = 77;
  const std::int64_t zero = 0;
  Bytes expected(32);
  window.epoch([&] {
    for (int i = 0; i < 4; ++i) {
      const int offset = 8 * (i + 1) - (1 << i);
      std::int64_t old = 0;
      MPI_Compare_and_swap(&wanted, &zero, &old, types[i], world.next, window.at(world.next, offset), window);
      MPI_Win_flush(world.next, window);
      EXPECT_EQ(old, 0);
      MPI_Compare_and_swap(&zero, &zero, &old, types[i], world.next, window.at(world.next, offset), window);
      MPI_Win_flush(world.next, window);
      EXPECT_EQ(old, 77);
      expected[offset] = 77;
    }
  });
  EXPECT_TRUE(same_bytes(window.data(), expected));
}

TEST_P(ReportedFaults, ByteSumWraps) {
  const Window window(kind(), 300);
  std::memset(window.data(), 200, 300);
  const Bytes addend(300, 100);
  window.epoch([&] {
    MPI_Accumulate(addend.data(), 300, MPI_UINT8_T, world.next, window.at(world.next), 300, MPI_UINT8_T, MPI_SUM,
                   window);
  });
  EXPECT_TRUE(same_bytes(window.data(), Bytes(300, 44)));
}

TEST_P(ReportedFaults, MaxKnowsSignedness) {
  const Window window(kind(), 16, {.unit = 8});
  const unsigned long big = ULONG_MAX - 5;
  const MPI_Offset negative = -9;
  std::fill_n(window.data<long>(), 2, 4);
  window.epoch([&] {
    MPI_Accumulate(&big, 1, MPI_UNSIGNED_LONG, world.next, window.at(world.next), 1, MPI_UNSIGNED_LONG, MPI_MAX,
                   window);
    MPI_Accumulate(&negative, 1, MPI_OFFSET, world.next, window.at(world.next, 8), 1, MPI_OFFSET, MPI_MAX, window);
  });
  EXPECT_EQ(window.data<unsigned long>()[0], big);
  EXPECT_EQ(window.data<MPI_Offset>()[1], 4);
}

TEST_P(ReportedFaults, PaddedPairsInADerivedType) {
  struct Pair {
    double value;
    int index;
  };
  const Window window(kind(), 128 * sizeof(Pair), {.unit = sizeof(Pair)});
  const Layout every_other = vector(64, 1, 2, predefined(MPI_DOUBLE_INT, sizeof(Pair)));
  Pair mine[64] = {};
  for (int i = 0; i < 64; ++i) mine[i] = {i + 1.0, 1000 + i};
  window.epoch([&] {
    MPI_Accumulate(mine, 64, MPI_DOUBLE_INT, world.next, window.at(world.next), 1, every_other, MPI_MAXLOC, window);
  });
  for (int i = 0; i < 128 && !HasFailure(); ++i) {
    EXPECT_EQ(window.data<Pair>()[i].value, i % 2 ? 0 : mine[i / 2].value);
    EXPECT_EQ(window.data<Pair>()[i].index, i % 2 ? 0 : mine[i / 2].index);
  }
}

TEST_P(ReportedFaults, OriginTypeWithAnOffset) {
  const Window window(kind(), 16, {.unit = 8});
  const double values[] = {1, 20, 300};
  MPI_Aint third = 0;
  MPI_Get_address(&values[2], &third);
  const Layout real = predefined(MPI_DOUBLE, 8);
  window.epoch([&] {
    MPI_Accumulate(values, 1, hindexed({{1, 8}}, real), world.next, window.at(world.next), 1, real, MPI_SUM, window);
    MPI_Accumulate(MPI_BOTTOM, 1, structure({{1, third, real}}), world.next, window.at(world.next, 8), 1, real, MPI_SUM,
                   window);
  });
  EXPECT_EQ(window.data<double>()[0], 20);
  EXPECT_EQ(window.data<double>()[1], 300);
}

TEST_P(ReportedFaults, ManyRequests) {
  const int count = scaled(5000);
  const Window window(kind(), 4 * count, {.unit = 4});
  const Bytes values = noise(4 * count, 1);
  std::vector<MPI_Request> requests(count);
  window.epoch([&] {
    if (world.rank != 0) return;
    for (int i = 0; i < count; ++i)
      MPI_Rput(&values[4 * i], 1, MPI_INT, world.last, window.at(world.last, 4 * i), 1, MPI_INT, window, &requests[i]);
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  });
  EXPECT_TRUE(same_bytes(window.data(), world.rank == world.last ? values : Bytes(4 * count)));
}

// Windows made at the same time on disjoint communicators, whose context ids may be equal.
TEST_P(ReportedFaults, SiblingWindows) {
  const SplitComm pair(world.rank / 2, world.rank);
  const int partner = std::min(world.rank ^ 1, world.last);
  for (int round = 0; round < scaled(60); ++round) {
    barrier();
    const Window window(kind(), 4, {.unit = 4, .comm = pair});
    const int value = round * 10 + world.rank;
    MPI_Win_fence(0, window);
    window.put(value, partner % 2, 0);
    MPI_Win_fence(0, window);
    EXPECT_EQ(window.local(0), round * 10 + partner);
  }
}

TEST_P(ReportedFaults, SingleAndBulkAtomicsOnOneElement) {
  constexpr int count = 1500;
  const int rounds = scaled(100);
  const Window window(kind(), 4 * count, {.unit = 4});
  const std::vector<int> ones(count, 1);
  window.epoch([&] {
    for (int i = 0; i < rounds; ++i) {
      MPI_Accumulate(ones.data(), count, MPI_INT, 0, window.at(0), count, MPI_INT, MPI_SUM, window);
      window.fetch_and_op(1, MPI_SUM, 0, 3);
    }
  });
  const int total = world.rank == 0 ? world.size * rounds : 0;
  EXPECT_TRUE(all_equal(window.data<int>(), 3, total));
  EXPECT_EQ(window.local(3), 2 * total);
  EXPECT_TRUE(all_equal(window.data<int>() + 4, count - 4, total));
}

using ReportedRangeFaults = MpiTest;

TEST_F(ReportedRangeFaults, MemoryBeyondTheWindowSurvives) {
  std::vector<long> memory(8);
  const long values[] = {1, 2, 3, 4};
  MPI_Win win;
  MPI_Win_create(memory.data(), 16, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, win);
  EXPECT_EQ(error_class(MPI_Put(values, 4, MPI_LONG, world.next, 0, 4, MPI_LONG, win)), MPI_ERR_RMA_RANGE);
  EXPECT_EQ(error_class(MPI_Put(values, 1, MPI_LONG, world.next, 1L << 61, 1, MPI_LONG, win)), MPI_ERR_RMA_RANGE);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  EXPECT_TRUE(same_bytes(memory.data(), Bytes(64)));
}

}  // namespace
}  // namespace farside::test
