// Epochs, locks and the barrier, under many orders of delivery.
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "job.hpp"

namespace farside::test {
namespace {

constexpr int64_t kOne = 1;

// Ranks move amounts under exclusive locks, taken in order over two windows, while others add up under lock_all.
TEST(Locks, TakenInOrderExcludeAndNeverDeadlock) {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    const int ranks = seed == 12 ? 11 : 3 + static_cast<int>(seed % 2);  // Eleven need two levels of recall.
    run_job(ranks, seed, [&](int rank) {
      const std::array<TestWindow, 2> windows;
      std::mt19937_64 dice(seed * 100 + rank);
      const auto use = [&](const TestWindow& window, const std::function<void()>& meanwhile) {
        if (dice() % 2 == 0) {
          window->lock_all(true);
          int64_t sum = 0;
          for (int target = ranks; target-- > 0;) sum += window.get(target);
          EXPECT_EQ(sum, 0);
          meanwhile();
          return window->unlock_all();
        }
        const int low = static_cast<int>(dice() % (ranks - 1));
        const std::array<std::pair<int, int64_t>, 2> moves{{{low, 5}, {low + 1 + dice() % (ranks - 1 - low), -5}}};
        for (const auto& [target, amount] : moves) {
          window->lock(target, LockMode::exclusive);
          window.add(target, 0, amount);
        }
        meanwhile();
        for (const auto& [target, amount] : moves) window->unlock(target);
      };
      for (int round = 0; round < 24 / ranks; ++round) use(windows[0], [&] { use(windows[1], [] {}); });
    });
  }
}

TEST(Fences, CompleteEachOperationWhateverTheRounds) {
  for (const int ranks : {2, 4, 5, 17}) {
    run_job(ranks, ranks, [&](int rank) {
      const TestWindow window(2);
      std::mt19937_64 dice(ranks);  // The same on all.
      std::array<int64_t, 2> expected{};
      window->fence(true, false);
      for (size_t epoch = 0; epoch < 8; ++epoch) {
        for (int operations = static_cast<int>(dice() % (2 * ranks)); operations > 0; --operations) {
          const auto origin = static_cast<int>(dice() % ranks);
          const auto target = static_cast<int>(dice() % ranks);
          if (origin == rank) window.add(target, epoch % 2, kOne);
          expected[epoch % 2] += target == rank ? 1 : 0;
        }
        window->fence(false, false);
        EXPECT_EQ(window.own(epoch % 2), expected[epoch % 2]);
      }
    });
  }
}

TEST(PostAndStart, KeepAnOriginThatRunsAheadOutOfEarlierEpochs) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    run_job(2, seed, [](int rank) {
      const TestWindow window;
      const std::array<uint64_t, 1> other{1U - rank};
      for (int64_t epoch = 1; epoch <= 10; ++epoch) {
        if (rank == 0) {
          window->start(other);
          if (epoch % 3 != 0) window.put(1, 0, {&epoch, 1});
          window->complete();
          continue;
        }
        window->post(other);
        window->wait();
        EXPECT_EQ(window.own(), epoch % 3 != 0 ? epoch : epoch - 1);
      }
    });
  }
}

// Rank 0's flush of rank 2 is answered at once, but looked at only after rank 1 has let go of its lock.
TEST(Marks, DoNotWrapWhileAnotherThreadMovesGigabytes) {
  threaded = true;
  bool has_moved = false;
  run_job(3, 1, [&](int rank) {
    const std::vector<int64_t> data(kMiB / sizeof(int64_t), 1);
    const TestWindow window(data.size());
    if (rank == 1) window->lock(1, LockMode::exclusive);
    barrier();
    if (rank == 1) {
      wait_for([&] { return has_moved; });
      window->unlock(1);
    } else if (rank == 0) {
      window->lock(2, std::nullopt);
      window->lock(1, LockMode::shared);
      for (const int target : {1, 2}) window.add(target, 0, kOne);
      in_parallel([&] { window->flush_all(Level::remote); },
                  [&] {
                    for (int i = 0; i < 2100; ++i) window.put(2, 0, data);
                    window->flush(2, Level::remote);
                    has_moved = true;
                  });
      for (const int target : {1, 2}) window->unlock(target);
    }
    barrier();
    EXPECT_EQ(window.own(), rank == 0 ? 0 : 1);
  });
  threaded = false;
}

TEST(Failures, WhileServingOneWindowLeaveTheOthersAlone) {
  run_job(2, 1, [](int rank) {
    TestWindow broken;
    const TestWindow other;
    broken.mark_broken();
    if (rank == 1) fail_next_send();
    barrier();
    if (rank == 0) {
      broken->lock(1, std::nullopt);
      // The answer that was being sent may still arrive.
      EXPECT_THROW(for (int i = 0; i < 2; ++i) broken.get(1), Error);
    }
    barrier();
    EXPECT_THROW(broken->fence(false, false), Error);
    other->fence(false, false);
    other.add(1 - rank, 0, kOne);
    other->fence(false, false);
    EXPECT_EQ(other.own(), 1);
  });
}

}  // namespace
}  // namespace farside::test
