#include <algorithm>
#include <fstream>
#include <string>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {
namespace {

using HeavyWindows = KindTest;
INSTANTIATE_FOR(HeavyWindows, all_kinds());

// Rank 0 has the large part, so that the others lie beyond 4 GiB in a shared segment.
TEST_P(HeavyWindows, OverFourGiB) {
  constexpr MPI_Aint four_gib = 1L << 32;
  const Window window(kind(), world.rank == 0 ? four_gib + mib : 64, {.unit = 4, .zeroed = false});
  constexpr int far = four_gib / 4;  // An index that wraps to zero as a 32-bit byte offset.
  const int places[] = {1, far / 2 + 1, far + 1};
  if (world.rank == 0)
    for (const int place : places) std::fill_n(window.data<int>() + place, 2, 0);
  window.local(0) = 0;

  const int values[] = {1, 2, 3};
  const Layout spread = hvector(3, 1, four_gib / 2, predefined(MPI_INT, 4));
  window.epoch([&] {
    window.put(values[0], world.next, 0);
    MPI_Accumulate(values, 3, MPI_INT, 0, window.at(0, 4), 1, spread, MPI_SUM, window);
    if (world.rank == world.last) window.put(values[2], 0, far + 2);
  });
  EXPECT_EQ(window.local(0), 1);
  window.epoch([&] {
    for (int i = 0; i < 3; ++i) {
      EXPECT_EQ(window.get(0, places[i]), values[i] * world.size);
      EXPECT_EQ(window.fetch_and_op(0, MPI_NO_OP, 0, places[i] + 1), i == 2 ? 3 : 0);
    }
  });
  EXPECT_TRUE(world.rank != 0 || window.local(far + 2) == 3);
}

class HeavyBuffering : public KindTest {
 protected:
  void SetUp() override {
    if (options.reduced) GTEST_SKIP() << "needs the full counts, and no sanitizer's memory";
    REQUIRE_RANKS(2);
    if (sum_over_ranks(!reset_peak()) > 0) GTEST_SKIP() << "cannot reset the peak through /proc/self/clear_refs";
    KindTest::SetUp();
  }

  // Rank 0 runs `flood` against the last rank.
  static void check_peak(const Window& window, const std::function<void()>& flood) {
    reset_peak();
    const long before = peak_kib();
    EXPECT_GT(before, 0);
    window.epoch([&] {
      if (world.rank == 0) flood();
    });
    EXPECT_LE(peak_kib() - before, 64 * kib) << "KiB added to the peak resident size";
  }

 private:
  static bool reset_peak() { return static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush); }

  static long peak_kib() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    long peak = 0;
    status >> peak;
    return peak;
  }
};
INSTANTIATE_FOR(HeavyBuffering, all_kinds());

TEST_P(HeavyBuffering, TenMillionPutsWithoutAFlush) {
  constexpr int size = mib;
  const Window window(kind(), size);
  const Bytes values = noise(size, 1);
  check_peak(window, [&] {
    for (long i = 0; i < 10'000'000; ++i) {
      const long offset = i * 24 % size;  // Never adjacent, so that they cannot merge.
      MPI_Put(&values[offset], 8, MPI_BYTE, world.last, window.at(world.last, offset), 8, MPI_BYTE, window);
    }
  });
  EXPECT_TRUE(same_bytes(window.data(), world.rank == world.last ? values : Bytes(size)));
}

TEST_P(HeavyBuffering, LargeAccumulatesWithOnlyLocalFlushes) {
  constexpr int count = mib;
  const Window window(kind(), 4 * count);
  const std::vector<int> ones(count, 1);
  check_peak(window, [&] {
    for (int i = 0; i < 300; ++i) {
      MPI_Accumulate(ones.data(), count, MPI_INT, world.last, window.at(world.last), count, MPI_INT, MPI_SUM, window);
      MPI_Win_flush_local(world.last, window);
    }
  });
  EXPECT_TRUE(all_equal(window.data<int>(), count, world.rank == world.last ? 300 : 0));
}

}  // namespace
}  // namespace farside::test
