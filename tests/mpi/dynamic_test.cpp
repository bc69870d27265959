#include <algorithm>
#include <cstring>
#include <optional>
#include <set>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {
namespace {

// Collective. Returns the address that the next rank passes.
MPI_Aint address_at_next_rank(const void* own) {
  MPI_Aint address = 0;
  MPI_Get_address(own, &address);
  MPI_Sendrecv_replace(&address, 1, MPI_AINT, world.previous, 0, world.next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return address;
}

// A dynamic window and a zeroed block of memory, parts of which all ranks attach alike. Accesses go to the next rank.
class Regions : public KindTest {
 protected:
  void SetUp() override { MPI_Win_set_errhandler(window_, MPI_ERRORS_RETURN); }

  void TearDown() override {
    barrier();
    while (!attached_.empty()) detach(*attached_.begin());
    KindTest::TearDown();
  }

  void reserve(int bytes) {
    memory_.emplace(kind(), bytes);
    std::memset(local(0), 0, bytes);
    remote_start_ = address_at_next_rank(local(0));
  }

  std::uint8_t* local(int offset) const { return memory_->data() + offset; }
  MPI_Aint remote(int offset) const { return remote_start_ + offset; }

  void attach(int offset, int bytes) {
    EXPECT_EQ(MPI_Win_attach(window_, local(offset), bytes), MPI_SUCCESS);
    attached_.insert(offset);
  }

  void detach(int offset) {
    EXPECT_EQ(MPI_Win_detach(window_, local(offset)), MPI_SUCCESS);
    attached_.erase(offset);
  }

  // Collective. Returns the error class of one access in an epoch of its own.
  int attempt(const std::function<int()>& access) {
    int outcome = MPI_SUCCESS;
    window_.epoch([&] { outcome = error_by_flush(access(), world.next, window_); });
    return outcome;
  }

  int put(const Bytes& data, int offset) {
    const int size = static_cast<int>(data.size());
    return attempt(
        [&] { return MPI_Put(data.data(), size, MPI_BYTE, world.next, remote(offset), size, MPI_BYTE, window_); });
  }

  // Puts, gets back, and erases with an accumulate.
  void check_all_operations(const Operand& target) {
    const int size = static_cast<int>(target.offsets.size());
    const Bytes sent = noise(size, 1);
    Bytes expected(target.span);
    for (int i = 0; i < size; ++i) expected[target.offsets[i]] = sent[i];
    Bytes fetched(size);
    const auto transfer = [&](auto call, auto* buffer, auto... op) {
      return attempt([&] {
        return call(buffer, size, MPI_BYTE, world.next, remote(0), target.count, target.layout, op..., window_);
      });
    };
    EXPECT_EQ(transfer(MPI_Put, sent.data()), MPI_SUCCESS);
    EXPECT_TRUE(same_bytes(local(0), expected));
    EXPECT_EQ(transfer(MPI_Get, fetched.data()), MPI_SUCCESS);
    EXPECT_TRUE(same_bytes(fetched.data(), sent));
    EXPECT_EQ(transfer(MPI_Accumulate, sent.data(), MPI_BXOR), MPI_SUCCESS);
    EXPECT_TRUE(same_bytes(local(0), Bytes(target.span)));
  }

  // Attaches in a scattered order, and reads one int from each region.
  void check_many_regions(int count, int spacing) {
    reserve(count * spacing);
    for (int i = 0; i < count; ++i) {
      const int region = i * 389 % count;
      std::memcpy(local(region * spacing), &region, 4);
      attach(region * spacing, 4);
    }
    std::vector<int> fetched(count, -1);
    window_.epoch([&] {
      for (int i = 0; i < count; ++i)
        MPI_Get(&fetched[i], 1, MPI_INT, world.next, remote(i * spacing), 1, MPI_INT, window_);
    });
    for (int i = 0; i < count && !HasFailure(); ++i) EXPECT_EQ(fetched[i], i);
  }

  const Window& window() const { return window_; }
  static Layout byte() { return predefined(MPI_BYTE, 1); }

 private:
  std::optional<UserMemory> memory_;
  Window window_{kind(), 0};
  MPI_Aint remote_start_ = 0;
  std::set<int> attached_;
};
INSTANTIATE_FOR(Regions, dynamic_kinds());

TEST_P(Regions, AccessSpansAdjacentRegions) {
  reserve(90000);
  attach(100, 4900);
  attach(5000, 85000);
  attach(0, 100);
  check_all_operations({byte(), 200});
  check_all_operations({byte(), 90000});
}

TEST_P(Regions, GapsOfAStridedTypeMayBeUnattached) {
  reserve(10 * 5000);
  for (int i = 0; i < 10; ++i) attach(i * 5000, 48);
  check_all_operations(vector(10, 48, 5000, byte()));
}

TEST_P(Regions, ReattachAtTheSameAddress) {
  reserve(4 * kib);
  for (const int size : {64, 4 * kib, 8, 64}) {
    attach(0, size);
    check_all_operations({byte(), size});
    detach(0);
  }
}

// The allocator is likely to give the same address for other pages, which a stale mapping would miss.
TEST_P(Regions, ReattachAfterTheMemoryIsFreed) {
  for (int round = 0; round < 4; ++round) {
    reserve(mib);
    attach(0, mib);
    check_all_operations({byte(), 100 + round});
    detach(0);
  }
}

TEST_P(Regions, ZeroSize) {
  reserve(64);
  attach(32, 0);
  attach(0, 16);
  check_all_operations({byte(), 16});
  detach(32);
}

TEST_P(Regions, StackAndStaticMemory) {
  static int in_static_memory;
  int on_the_stack = 0;
  for (int* value : {&in_static_memory, &on_the_stack}) {
    *value = 0;
    MPI_Aint address = 0;
    MPI_Win_attach(window(), value, 4);
    MPI_Get_address(value, &address);
    MPI_Bcast(&address, 1, MPI_AINT, world.last, MPI_COMM_WORLD);
    const int one = 1;
    EXPECT_EQ(
        attempt([&] { return MPI_Accumulate(&one, 1, MPI_INT, world.last, address, 1, MPI_INT, MPI_SUM, window()); }),
        MPI_SUCCESS);
    EXPECT_EQ(*value, world.rank == world.last ? world.size : 0);
    MPI_Win_detach(window(), value);
  }
}

TEST_P(Regions, OthersComeAndGoDuringAccesses) {
  const int rounds = scaled(60);
  reserve(8 * (rounds + 1));
  attach(8 * rounds, 4);
  window().epoch([&] {
    for (int round = 0, one = 1, old = -1; round < rounds; ++round) {
      attach(8 * round, 4);
      const int code = MPI_Fetch_and_op(&one, &old, MPI_INT, world.next, remote(8 * rounds), MPI_SUM, window());
      EXPECT_EQ(error_by_flush(code, world.next, window()), MPI_SUCCESS);
      EXPECT_EQ(old, round);
      if (round % 2) detach(8 * (round - 1));
    }
  });
}

TEST_P(Regions, ManyAttachments) { check_many_regions(scaled(1000), 12 * kib); }

using HeavyRegions = Regions;
INSTANTIATE_FOR(HeavyRegions, dynamic_kinds());

TEST_P(HeavyRegions, HundredThousand) { check_many_regions(scaled(100000), 16); }

// More than a rank keeps mapped of a neighbour's memory.
TEST_P(HeavyRegions, SpreadOverGibibytes) {
  constexpr int count = 100;
  constexpr MPI_Aint spacing = 40 * mib;
  const UserMemory memory(kind(), count * spacing);
  const MPI_Aint start = address_at_next_rank(memory.data());
  for (int i = 0; i < count; ++i) {
    std::memcpy(memory.data() + i * spacing, &i, 4);
    MPI_Win_attach(window(), memory.data() + i * spacing, 4);
  }
  std::vector<int> fetched(2 * count, -1);
  window().epoch([&] {
    for (int i = 0; i < 2 * count; ++i)
      MPI_Get(&fetched[i], 1, MPI_INT, world.next, start + i % count * spacing, 1, MPI_INT, window());
  });
  for (int i = 0; i < 2 * count && !HasFailure(); ++i) EXPECT_EQ(fetched[i], i % count);
  for (int i = 0; i < count; ++i) MPI_Win_detach(window(), memory.data() + i * spacing);
}

using BadRegions = Regions;
INSTANTIATE_FOR(BadRegions, dynamic_kinds());

TEST_P(BadRegions, DetachedMemoryIsNeverWritten) {
  reserve(64);
  EXPECT_EQ(put(Bytes(64, 1), 0), MPI_ERR_RMA_RANGE);
  attach(0, 64);
  check_all_operations({byte(), 64});
  detach(0);
  EXPECT_EQ(put(Bytes(64, 1), 0), MPI_ERR_RMA_RANGE);
  attach(0, 32);
  EXPECT_EQ(put(Bytes(8, 1), 32), MPI_ERR_RMA_RANGE);
  EXPECT_TRUE(same_bytes(local(0), Bytes(64)));
  check_all_operations({byte(), 32});
}

TEST_P(BadRegions, AccessAcrossAHoleWritesNothing) {
  reserve(64);
  attach(0, 31);
  attach(32, 32);
  EXPECT_EQ(put(Bytes(64, 1), 0), MPI_ERR_RMA_RANGE);
  const Bytes data(3, 1);
  const Layout into_the_hole = vector(3, 1, 31, byte());
  EXPECT_EQ(
      attempt([&] { return MPI_Put(data.data(), 3, MPI_BYTE, world.next, remote(0), 1, into_the_hole, window()); }),
      MPI_ERR_RMA_RANGE);
  EXPECT_TRUE(same_bytes(local(0), Bytes(64)));
}

TEST_P(BadRegions, UnlockReportsAnUnattachedAddressAndStillUnlocks) {
  reserve(64);
  attach(0, 32);
  const int value = 1;
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.next, 0, window());
  const int from_put = MPI_Put(&value, 1, MPI_INT, world.next, remote(40), 1, MPI_INT, window());
  const int from_unlock = MPI_Win_unlock(world.next, window());
  EXPECT_EQ(error_class(from_put == MPI_SUCCESS ? from_unlock : from_put), MPI_ERR_RMA_RANGE);
  window().settle();
  EXPECT_TRUE(same_bytes(local(0), Bytes(64)));
}

TEST_P(BadRegions, OnlyTheRequestOfAnUnattachedAddressFails) {
  reserve(64);
  attach(0, 32);
  std::memset(local(0), 5, 64);
  const int offsets[] = {0, 40, 8};
  Bytes fetched[] = {Bytes(8), Bytes(8), Bytes(8)};
  MPI_Request requests[3];
  int errors[3];
  attempt([&] {
    for (int i = 0; i < 3; ++i) {
      errors[i] =
          MPI_Rget(fetched[i].data(), 8, MPI_BYTE, world.next, remote(offsets[i]), 8, MPI_BYTE, window(), &requests[i]);
    }
    for (int i = 0; i < 3; ++i) {
      if (errors[i] == MPI_SUCCESS) errors[i] = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
      EXPECT_EQ(error_class(errors[i]), i == 1 ? MPI_ERR_RMA_RANGE : MPI_SUCCESS) << "request " << i;
      EXPECT_TRUE(same_bytes(fetched[i].data(), Bytes(8, i == 1 ? 0 : 5)));
    }
    return MPI_SUCCESS;
  });
}

TEST_P(BadRegions, AttachAndDetach) {
  reserve(256);
  attach(64, 64);
  for (const auto& [offset, size] : {std::pair(64, 64), {0, 65}, {127, 10}, {80, 8}, {0, 256}})
    EXPECT_EQ(error_class(MPI_Win_attach(window(), local(offset), size)), MPI_ERR_RMA_ATTACH)
        << size << " at " << offset;
  EXPECT_EQ(error_class(MPI_Win_attach(window(), local(200), -1)), MPI_ERR_SIZE);
  EXPECT_EQ(error_class(MPI_Win_detach(window(), local(0))), MPI_ERR_BASE);
  EXPECT_EQ(error_class(MPI_Win_detach(window(), local(65))), MPI_ERR_BASE);
  attach(0, 64);
  check_all_operations({byte(), 128});
}

}  // namespace
}  // namespace farside::test
