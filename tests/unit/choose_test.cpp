#include "osc/access/choose.hpp"

#include <gtest/gtest.h>

namespace farside::test {
namespace {

constexpr Reach kNeighbour{Place::unmapped, LockWay::cpu, true, true, false};
constexpr Reach kNeighbourWithoutState{Place::unmapped, LockWay::message, false, true, false};
constexpr Reach kOverRdma{Place::unmapped, LockWay::message, false, false, true};
constexpr Reach kOverTcp{Place::unmapped, LockWay::message, false, false, false};

constexpr Work kWord{Action::put, 8};
constexpr Work kLong{Action::get, kMiB};
constexpr Work kLongRequest{.action = Action::get, .bytes = kMiB, .has_request = true};
constexpr Work kSum{Action::accumulate, 8};
constexpr Work kLongSum{Action::accumulate, kMiB};
constexpr Work kColumn{Action::put, 8000, 1000};
constexpr Work kRows{Action::put, kMiB, 4};
constexpr Moment kAway{.is_away = true};

struct Case {
  const char* name;
  Reach reach;
  Work work;
  Moment moment;
  Way way;
  Place place = Place::unmapped;
  bool joins_batch = false;
};

TEST(Choose, FollowsItsTable) {
  using enum Way;
  const Case cases[] = {
      {"mapped memory", kNeighbour, kLongSum, {}, mapped, Place::mapped},
      {"own device", kNeighbour, kWord, {}, own_device, Place::own_device},
      {"TCP", kOverTcp, kLong, kAway, message},
      {"a word to a target that polls", kNeighbour, kWord, {}, message},
      {"a long run", kNeighbour, kLong, {}, split_copy},
      {"a long run without help", kNeighbour, kLong, {.can_help = false}, copy_across},
      {"a long run with a request", kNeighbour, kLongRequest, {}, message},
      {"a request without help", kNeighbour, kLongRequest, {.can_help = false}, copy_across},
      {"long rows", kNeighbour, kRows, {}, copy_across},
      {"a long sum to a target that polls", kNeighbour, kLongSum, {}, message},
      {"a word to a target that is away", kNeighbour, kWord, kAway, copy_across},
      {"a word under a lock, on shared cores", kNeighbour, kWord, {.holds_up_others = true}, copy_across},
      {"a long run to it", kNeighbour, kLong, kAway, copy_across},
      {"many short blocks to it", kNeighbour, kColumn, kAway, message},
      {"a ninth word to it", kNeighbour, kWord, {.is_away = true, .direct_calls = 8}, message},
      {"a word behind a batch", kNeighbour, kWord, kAway, message, Place::unmapped, true},
      {"a sum to it", kNeighbour, kSum, kAway, copy_across},
      {"a sum behind messages", kNeighbour, kSum, {.is_away = true, .outbox_is_idle = false}, message},
      {"a sum without the target's lock", kNeighbourWithoutState, kSum, kAway, message},
      {"a range that only the target can check", kNeighbourWithoutState, kLong, {}, message, Place::unchecked},
      {"device memory", kNeighbour, kLong, {.has_device_memory = true}, message},
      {"a word by RDMA", kOverRdma, kWord, {}, rdma},
      {"a fifth word", kOverRdma, kWord, {.direct_calls = 4}, message},
      {"a word that would wait for its epoch", kOverRdma, kWord, {.admits_silently = false}, message},
      {"long rows in any epoch", kOverRdma, kRows, {.admits_silently = false}, rdma},
      {"a column", kOverRdma, kColumn, {}, message},
      {"a long sum", kOverRdma, kLongSum, {}, message},
      {"a word without a key", kOverRdma, kWord, {}, message, Place::unchecked},
      {"a long run without a key", kOverRdma, kLong, {}, rdma, Place::unchecked},
  };
  for (const Case& one : cases) {
    EXPECT_EQ(
        choose(
            one.reach, one.place, one.joins_batch, [&] { return one.work; }, [&] { return one.moment; }, Thresholds()),
        one.way)
        << one.name;
  }
}

}  // namespace
}  // namespace farside::test
