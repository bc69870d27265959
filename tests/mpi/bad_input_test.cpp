#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {
namespace {

#define EXPECT_ERROR(call, expected) EXPECT_EQ(error_class(call), expected)

// Each test leaves its window with all epochs closed. The memory must then be untouched, and the window usable.
class BadInput : public KindTest {
 protected:
  static constexpr int size = 256 * kib;

  void SetUp() override {
    KindTest::SetUp();
    if (IsSkipped()) return;
    window_.emplace(kind(), size, WindowOptions{.unit = 8});
    MPI_Win_set_errhandler(win(), MPI_ERRORS_RETURN);
  }

  void TearDown() override {
    if (window_) {
      MPI_Win_set_errhandler(win(), MPI_ERRORS_ARE_FATAL);
      win().settle();
      EXPECT_TRUE(same_bytes(win().data(), Bytes(size)));
      win().epoch([&] { EXPECT_EQ(win().fetch_and_op(7, MPI_SUM, world.next, 0), 0); });
      EXPECT_EQ(win().local(0), 7);
      window_.reset();
    }
    KindTest::TearDown();
  }

  const Window& win() const { return *window_; }
  MPI_Aint start() const { return win().at(world.next); }
  const void* source() const { return source_.data(); }
  void* result() { return result_.data(); }

  int free_window() const {
    MPI_Win handle = win();
    return MPI_Win_free(&handle);
  }

  // Tries every call that can address `count` items of `type`, which hold `longs` longs in all.
  void expect_all_calls_fail(int expected, int target, MPI_Aint where, int longs = 1, int count = 1,
                             MPI_Datatype type = MPI_LONG) {
    const bool may_be_late = expected == MPI_ERR_RMA_RANGE && is_dynamic(kind());
    const auto outcome = [&](int code) {
      return may_be_late ? error_by_flush(code, target, win()) : error_class(code);
    };
    EXPECT_EQ(outcome(MPI_Put(source(), longs, MPI_LONG, target, where, count, type, win())), expected);
    EXPECT_EQ(outcome(MPI_Get(result(), longs, MPI_LONG, target, where, count, type, win())), expected);
    EXPECT_EQ(outcome(MPI_Accumulate(source(), longs, MPI_LONG, target, where, count, type, MPI_SUM, win())), expected);
    EXPECT_EQ(outcome(MPI_Get_accumulate(source(), longs, MPI_LONG, result(), longs, MPI_LONG, target, where, count,
                                         type, MPI_SUM, win())),
              expected);
    if (!may_be_late) {
      MPI_Request request;
      EXPECT_ERROR(MPI_Rput(source(), longs, MPI_LONG, target, where, count, type, win(), &request), expected);
      EXPECT_ERROR(MPI_Rget(result(), longs, MPI_LONG, target, where, count, type, win(), &request), expected);
    }
    if (longs > 1 || type != MPI_LONG) return;
    const long zero = 0;
    EXPECT_EQ(outcome(MPI_Fetch_and_op(source(), result(), type, target, where, MPI_SUM, win())), expected);
    EXPECT_EQ(outcome(MPI_Compare_and_swap(source(), &zero, result(), type, target, where, win())), expected);
  }

  void expect_no_access_to(int target) { expect_all_calls_fail(MPI_ERR_RMA_SYNC, target, win().at(target)); }

  void expect_no_new_access_epoch() {
    EXPECT_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, world.next, 0, win()), MPI_ERR_RMA_SYNC);
    EXPECT_ERROR(MPI_Win_lock_all(0, win()), MPI_ERR_RMA_SYNC);
    EXPECT_ERROR(MPI_Win_start(MPI_GROUP_EMPTY, 0, win()), MPI_ERR_RMA_SYNC);
    expect_no_collective_call();
  }

  void expect_no_collective_call() {
    EXPECT_ERROR(MPI_Win_fence(0, win()), MPI_ERR_RMA_SYNC);
    EXPECT_ERROR(free_window(), MPI_ERR_RMA_SYNC);
  }

 private:
  std::optional<Window> window_;
  Bytes source_ = Bytes(size + 8, 1);
  Bytes result_ = Bytes(size + 8);
};
INSTANTIATE_FOR(BadInput, all_kinds());

Layout long_type() { return predefined(MPI_LONG, 8); }

TEST_P(BadInput, PastTheEnd) {
  win().epoch([&] {
    for (const int target : {world.next, world.rank}) {
      expect_all_calls_fail(MPI_ERR_RMA_RANGE, target, win().at(target, size));
      expect_all_calls_fail(MPI_ERR_RMA_RANGE, target, win().at(target, size - 8), 2, 2);
      expect_all_calls_fail(MPI_ERR_RMA_RANGE, target, win().at(target), size / 8 + 1, size / 8 + 1);
    }
  });
}

TEST_P(BadInput, DisplacementThatOverflows) {
  win().epoch([&] {
    for (const MPI_Aint where : {1L << 60, 1L << 61, (1L << 61) - 1, std::numeric_limits<MPI_Aint>::max()})
      expect_all_calls_fail(MPI_ERR_RMA_RANGE, world.next, where);
  });
}

TEST_P(BadInput, DerivedTypeThatLeavesTheWindow) {
  win().epoch([&] {
    expect_all_calls_fail(MPI_ERR_RMA_RANGE, world.next, start(), 2, 1, hindexed({{1, 0}, {1, -8}}, long_type()));
    expect_all_calls_fail(MPI_ERR_RMA_RANGE, world.next, start(), 2, 1, hvector(2, 1, size, long_type()));
    expect_all_calls_fail(MPI_ERR_RMA_RANGE, world.next, start(), 2, 2, resized(0, -8, long_type()));
    // Count times extent wraps to zero.
    expect_all_calls_fail(MPI_ERR_RMA_RANGE, world.next, start(), 17, 17, resized(0, 1L << 60, long_type()));
  });
}

TEST_P(BadInput, OperationOutsideAnEpoch) {
  expect_no_access_to(world.next);
  expect_no_access_to(world.rank);
  win().settle();
  expect_no_access_to(world.next);
  MPI_Win_fence(0, win());
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win());
  expect_no_access_to(world.next);
}

TEST_P(BadInput, TargetOutsideTheEpoch) {
  REQUIRE_RANKS(2);
  MPI_Win_lock(MPI_LOCK_SHARED, world.next, 0, win());
  expect_no_access_to(world.rank);
  EXPECT_ERROR(MPI_Win_flush(world.rank, win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_unlock(world.rank, win()), MPI_ERR_RMA_SYNC);
  MPI_Win_unlock(world.next, win());
  expect_no_access_to(world.next);
  barrier();

  MPI_Win_post(Group({world.previous}), 0, win());
  MPI_Win_start(Group({world.next}), 0, win());
  expect_no_access_to(world.rank);
  MPI_Win_complete(win());
  expect_no_access_to(world.next);
  MPI_Win_wait(win());
}

TEST_P(BadInput, ClosingAnEpochThatIsNotOpen) {
  int ended = 0;
  EXPECT_ERROR(MPI_Win_unlock(world.next, win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_unlock_all(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_flush(world.next, win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_flush_local(world.next, win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_flush_all(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_flush_local_all(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_complete(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_wait(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_test(win(), &ended), MPI_ERR_RMA_SYNC);
}

TEST_P(BadInput, InsideALock) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.next, 0, win());
  expect_no_new_access_epoch();
  EXPECT_ERROR(MPI_Win_unlock_all(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_complete(win()), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_unlock(world.next, win()), MPI_SUCCESS);
}

TEST_P(BadInput, InsideLockAll) {
  win().epoch([&] {
    expect_no_new_access_epoch();
    EXPECT_ERROR(MPI_Win_unlock(world.next, win()), MPI_ERR_RMA_SYNC);
  });
}

TEST_P(BadInput, InsideStart) {
  MPI_Win_start(MPI_GROUP_EMPTY, 0, win());
  expect_no_new_access_epoch();
  EXPECT_ERROR(MPI_Win_complete(win()), MPI_SUCCESS);
}

TEST_P(BadInput, InsidePost) {
  MPI_Win_post(MPI_GROUP_EMPTY, 0, win());
  EXPECT_ERROR(MPI_Win_post(MPI_GROUP_EMPTY, 0, win()), MPI_ERR_RMA_SYNC);
  expect_no_collective_call();
  EXPECT_ERROR(MPI_Win_wait(win()), MPI_SUCCESS);
}

TEST_P(BadInput, FreeWithOperationsSinceTheLastFence) {
  MPI_Win_fence(0, win());
  MPI_Get(result(), 1, MPI_LONG, world.next, start(), 1, MPI_LONG, win());
  EXPECT_ERROR(free_window(), MPI_ERR_RMA_SYNC);
  EXPECT_ERROR(MPI_Win_fence(0, win()), MPI_SUCCESS);
}

TEST_P(BadInput, LockDespiteNoLocks) {
  const Window lockless(kind(), 8, {.info = Info({{"no_locks", "true"}})});
  MPI_Win_set_errhandler(lockless, MPI_ERRORS_RETURN);
  MPI_Win_set_info(win(), Info({{"no_locks", "true"}}));
  for (const Window* window : {&lockless, &win()}) {
    EXPECT_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, world.next, 0, *window), MPI_ERR_RMA_SYNC);
    EXPECT_ERROR(MPI_Win_lock_all(0, *window), MPI_ERR_RMA_SYNC);
  }
  MPI_Win_set_info(win(), Info({{"no_locks", "false"}}));
}

TEST_P(BadInput, OpThatDoesNotSuitTheType) {
  MPI_Op user_op;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &user_op);
  const std::pair<MPI_Op, MPI_Datatype> mismatches[] = {{MPI_BAND, MPI_DOUBLE},    {MPI_MAXLOC, MPI_INT},
                                                        {MPI_SUM, MPI_DOUBLE_INT}, {MPI_MAX, MPI_C_DOUBLE_COMPLEX},
                                                        {MPI_SUM, MPI_C_BOOL},     {user_op, MPI_INT}};
  win().epoch([&] {
    for (const auto& [op, type] : mismatches) {
      EXPECT_ERROR(MPI_Fetch_and_op(source(), result(), type, world.next, start(), op, win()), MPI_ERR_OP);
      EXPECT_ERROR(MPI_Accumulate(source(), 2, type, world.next, start(), 2, type, op, win()), MPI_ERR_OP);
      EXPECT_ERROR(MPI_Get_accumulate(source(), 2, type, result(), 2, type, world.next, start(), 2, type, op, win()),
                   MPI_ERR_OP);
    }
  });
  MPI_Op_free(&user_op);
}

TEST_P(BadInput, TypeThatDoesNotSuitTheCall) {
  const Layout derived = contiguous(2, long_type());
  const std::array<long, 2> zero{};
  win().epoch([&] {
    for (MPI_Datatype type : {MPI_FLOAT, MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, *derived.handle})
      EXPECT_ERROR(MPI_Compare_and_swap(source(), zero.data(), result(), type, world.next, start(), win()),
                   MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Fetch_and_op(source(), result(), derived, world.next, start(), MPI_SUM, win()), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_Get_accumulate(source(), 1, MPI_LONG, result(), 1, MPI_DOUBLE, world.next, start(), 1, MPI_LONG,
                                    MPI_SUM, win()),
                 MPI_ERR_TYPE);
  });
}

TEST_P(BadInput, MoreDataThanTheReceiverHolds) {
  const auto get_accumulate = [&](int source_count, int result_count) {
    return MPI_Get_accumulate(source(), source_count, MPI_INT, result(), result_count, MPI_INT, world.next, start(), 2,
                              MPI_INT, MPI_SUM, win());
  };
  win().epoch([&] {
    EXPECT_ERROR(MPI_Put(source(), 3, MPI_INT, world.next, start(), 2, MPI_INT, win()), MPI_ERR_TRUNCATE);
    EXPECT_ERROR(MPI_Put(source(), 3, MPI_LONG, world.next, start(), 1, vector(2, 1, 2, long_type()), win()),
                 MPI_ERR_TRUNCATE);
    EXPECT_ERROR(MPI_Get(result(), 2, MPI_INT, world.next, start(), 3, MPI_INT, win()), MPI_ERR_TRUNCATE);
    EXPECT_ERROR(MPI_Accumulate(source(), 3, MPI_INT, world.next, start(), 2, MPI_INT, MPI_SUM, win()),
                 MPI_ERR_TRUNCATE);
    EXPECT_ERROR(get_accumulate(3, 2), MPI_ERR_TRUNCATE);
    EXPECT_ERROR(get_accumulate(2, 1), MPI_ERR_TRUNCATE);
  });
}

TEST_P(BadInput, FlushOfARankOutOfRange) {
  win().epoch([&] {
    for (const auto flush : {MPI_Win_flush, MPI_Win_flush_local}) {
      EXPECT_ERROR(flush(world.size, win()), MPI_ERR_RANK);
      EXPECT_ERROR(flush(-77, win()), MPI_ERR_RANK);
      EXPECT_ERROR(flush(MPI_PROC_NULL, win()), MPI_SUCCESS);
    }
  });
}

TEST_P(BadInput, CallForAnotherFlavor) {
  if (is_dynamic(kind())) {
    MPI_Aint bytes = 0;
    int unit = 0;
    void* base = nullptr;
    EXPECT_ERROR(MPI_Win_shared_query(win(), world.rank, &bytes, &unit, &base), MPI_ERR_RMA_FLAVOR);
  } else {
    EXPECT_ERROR(MPI_Win_attach(win(), result(), 8), MPI_ERR_RMA_FLAVOR);
    EXPECT_ERROR(MPI_Win_detach(win(), win().data()), MPI_ERR_RMA_FLAVOR);
  }
}

TEST_P(BadInput, GroupWithAProcessOutsideTheWindow) {
  REQUIRE_RANKS(2);
  const Window alone(kind(), 8, {.comm = MPI_COMM_SELF});
  MPI_Win_set_errhandler(alone, MPI_ERRORS_RETURN);
  const Group with_stranger({world.rank, world.next});
  EXPECT_ERROR(MPI_Win_post(with_stranger, 0, alone), MPI_ERR_GROUP);
  EXPECT_ERROR(MPI_Win_start(with_stranger, 0, alone), MPI_ERR_GROUP);
  EXPECT_ERROR(MPI_Win_fence(0, alone), MPI_SUCCESS);
}

using BadAllocation = KindTest;
INSTANTIATE_FOR(BadAllocation, allocated_kinds());

TEST_P(BadAllocation, FailsOnAllRanks) {
  const SplitComm comm(0, world.rank);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const auto allocate = kind() == Kind::allocate ? MPI_Win_allocate : MPI_Win_allocate_shared;
  for (const int greedy : {0, world.last}) {
    void* base = nullptr;
    MPI_Win win;
    EXPECT_NE(allocate(world.rank == greedy ? 1L << 50 : 64, 1, MPI_INFO_NULL, comm, &base, &win), MPI_SUCCESS);
  }
  const Window window(kind(), 4, {.comm = comm});
  window.epoch([&] { window.fetch_and_op(1, MPI_SUM, world.next, 0); });
  EXPECT_EQ(window.local(0), 1);
}

}  // namespace
}  // namespace farside::test
