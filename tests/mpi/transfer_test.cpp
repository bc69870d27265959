#include <algorithm>
#include <cstring>

#include "fixture.hpp"

namespace farside::test {
namespace {

// Sizes on both sides of each power of two, where protocols change. Each is put, got, and erased by a fetching
// accumulate, at varying alignments.
void sweep_sizes(Kind kind, int smallest, int largest) {
  constexpr int margin = 16;
  const Window window(kind, largest + 1 + 2 * margin);
  const Bytes sent = noise(largest + 1 + margin, 1);
  for (int power = smallest; power <= largest; power *= 2) {
    for (const int size : {power - 1, power, power + 1}) {
      SCOPED_TRACE(testing::Message() << size << " bytes");
      const int offset = size == power ? 0 : size % 13;
      const MPI_Aint where = window.at(world.next, offset);
      const std::uint8_t* source = &sent[size % 3];
      Bytes expected(size + 2 * margin);
      std::copy_n(source, size, &expected[offset]);
      Bytes got(expected.size());
      Bytes fetched(expected.size());
      window.epoch([&] { MPI_Put(source, size, MPI_BYTE, world.next, where, size, MPI_BYTE, window); });
      EXPECT_TRUE(same_bytes(window.data(), expected));
      window.epoch([&] {
        MPI_Get(&got[offset], size, MPI_BYTE, world.next, where, size, MPI_BYTE, window);
        MPI_Win_flush(world.next, window);
        MPI_Get_accumulate(source, size, MPI_BYTE, &fetched[offset], size, MPI_BYTE, world.next, where, size, MPI_BYTE,
                           MPI_BXOR, window);
      });
      EXPECT_TRUE(same_bytes(got.data(), expected));
      EXPECT_TRUE(same_bytes(fetched.data(), expected));
      EXPECT_TRUE(same_bytes(window.data(), Bytes(expected.size())));
    }
  }
}

using HeavyTransfers = KindTest;
INSTANTIATE_FOR(HeavyTransfers, all_kinds());

TEST_P(HeavyTransfers, SizesAroundPowersOfTwo) { sweep_sizes(kind(), 512 * kib, std::max(512 * kib, scaled(8 * mib))); }

using Transfers = KindTest;
INSTANTIATE_FOR(Transfers, all_kinds());

TEST_P(Transfers, SizesAroundPowersOfTwo) { sweep_sizes(kind(), 2, scaled(256 * kib)); }

TEST_P(Transfers, AllToAll) {
  constexpr int size = 3000;
  const Window window(kind(), size * world.size);
  const Bytes sent = noise(size * world.size, world.rank);
  window.epoch([&] {
    for (int peer = 0; peer < world.size; ++peer)
      MPI_Put(&sent[peer * size], size, MPI_BYTE, peer, window.at(peer, world.rank * size), size, MPI_BYTE, window);
  });
  for (int peer = 0; peer < world.size; ++peer)
    EXPECT_TRUE(same_bytes(window.data() + peer * size, {&noise(sent.size(), peer)[world.rank * size], size}));
}

TEST_P(Transfers, ZeroCountsAndProcNullDoNothing) {
  const Window window(kind(), 8);
  const int value = 5;
  int result = 9;
  window.epoch([&] {
    for (const auto& [target, count] : {std::pair(world.next, 0), {MPI_PROC_NULL, 1}}) {
      const MPI_Aint where = window.at(world.next);
      MPI_Put(&value, count, MPI_INT, target, where, count, MPI_INT, window);
      MPI_Get(&result, count, MPI_INT, target, where, count, MPI_INT, window);
      MPI_Accumulate(&value, count, MPI_INT, target, where, count, MPI_INT, MPI_SUM, window);
      MPI_Get_accumulate(&value, count, MPI_INT, &result, count, MPI_INT, target, where, count, MPI_INT, MPI_SUM,
                         window);
      MPI_Request requests[4];
      MPI_Rput(&value, count, MPI_INT, target, where, count, MPI_INT, window, &requests[0]);
      MPI_Rget(&result, count, MPI_INT, target, where, count, MPI_INT, window, &requests[1]);
      MPI_Raccumulate(&value, count, MPI_INT, target, where, count, MPI_INT, MPI_SUM, window, &requests[2]);
      MPI_Rget_accumulate(&value, count, MPI_INT, &result, count, MPI_INT, target, where, count, MPI_INT, MPI_SUM,
                          window, &requests[3]);
      MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
  });
  EXPECT_EQ(result, 9);
  EXPECT_TRUE(same_bytes(window.data(), Bytes(8)));
}

// As with send and receive, the receiving side may have room to spare.
TEST_P(Transfers, LessDataThanTheReceiverHolds) {
  const Window window(kind(), 16);
  const int values[] = {3, 3, 8, 8};
  int fetched[] = {-1, -1, -1, -1};
  const MPI_Aint where = window.at(world.next);
  window.epoch([&] {
    MPI_Put(values, 2, MPI_INT, world.next, where, 4, MPI_INT, window);
    MPI_Win_flush(world.next, window);
    MPI_Accumulate(values, 2, MPI_INT, world.next, where, 4, MPI_INT, MPI_SUM, window);
    MPI_Win_flush(world.next, window);
    MPI_Get(fetched, 4, MPI_INT, world.next, where, 2, MPI_INT, window);
  });
  EXPECT_TRUE(all_equal(window.data<int>(), 2, 6));
  EXPECT_TRUE(all_equal(window.data<int>() + 2, 2, 0));
  EXPECT_TRUE(all_equal(fetched, 2, 6));
  EXPECT_TRUE(all_equal(fetched + 2, 2, -1));
}

// A target that only waits copies a part of each block itself.
TEST_P(Transfers, LongBlocksInOneDirection) {
  constexpr int size = 200 * kib + 1;
  const Window window(kind(), size + 1);
  const MPI_Aint where = window.at(world.last, 1);
  window.epoch([&] {
    for (int round = 0; world.rank == 0 && round < 20; ++round) {
      const Bytes sent = noise(size, round);
      Bytes fetched(size);
      MPI_Put(sent.data(), size, MPI_BYTE, world.last, where, size, MPI_BYTE, window);
      MPI_Win_flush(world.last, window);
      MPI_Get(fetched.data(), size, MPI_BYTE, world.last, where, size, MPI_BYTE, window);
      MPI_Win_flush(world.last, window);
      EXPECT_TRUE(same_bytes(fetched.data(), sent));
    }
  });
  EXPECT_TRUE(same_bytes(window.data() + 1, world.rank == world.last ? noise(size, 19) : Bytes(size)));
}

// `send` must leave the buffer free for reuse; this overwrites it at once.
void check_buffer_reuse(Kind kind, const std::function<void(const Window&, const void*, int, MPI_Aint)>& send) {
  const int sizes[] = {8, 8, 300, 9 * kib, scaled(400 * kib), 8};
  const Bytes expected = noise(10 * kib + scaled(400 * kib), 1);
  const Window window(kind, static_cast<MPI_Aint>(expected.size()));
  Bytes buffer(expected.size());
  std::size_t offset = 0;
  window.epoch([&] {
    for (const int size : sizes) {
      std::copy_n(&expected[offset], size, buffer.begin());
      send(window, buffer.data(), size, window.at(world.next, static_cast<MPI_Aint>(offset)));
      std::fill_n(buffer.begin(), size, 0xee);
      offset += size;
    }
  });
  EXPECT_TRUE(same_bytes(window.data(), {expected.data(), offset}));
}

TEST_P(Transfers, BufferReuseAfterLocalFlush) {
  check_buffer_reuse(kind(), [](const Window& window, const void* data, int size, MPI_Aint where) {
    MPI_Put(data, size, MPI_BYTE, world.next, where, size, MPI_BYTE, window);
    MPI_Win_flush_local(world.next, window);
  });
  check_buffer_reuse(kind(), [](const Window& window, const void* data, int size, MPI_Aint where) {
    MPI_Accumulate(data, size, MPI_BYTE, world.next, where, size, MPI_BYTE, MPI_BOR, window);
    MPI_Win_flush_local_all(window);
  });
}

void test_until_complete(MPI_Request& request) {
  poll_until([&] {
    int complete = 0;
    MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
    return complete != 0;
  });
}

TEST_P(Transfers, BufferReuseAfterRequestCompletion) {
  MPI_Request request;
  check_buffer_reuse(kind(), [&](const Window& window, const void* data, int size, MPI_Aint where) {
    MPI_Rput(data, size, MPI_BYTE, world.next, where, size, MPI_BYTE, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  });
  check_buffer_reuse(kind(), [&](const Window& window, const void* data, int size, MPI_Aint where) {
    MPI_Raccumulate(data, size, MPI_BYTE, world.next, where, size, MPI_BYTE, MPI_BOR, window, &request);
    test_until_complete(request);
  });
}

TEST_P(Transfers, FetchedDataIsReadyAfterAnyCompletion) {
  const int largest = scaled(200 * kib);
  const Window window(kind(), largest);
  std::memcpy(window.data(), noise(largest, world.rank).data(), largest);
  const Bytes expected = noise(largest, world.next);
  MPI_Request request;
  const std::function<void()> completions[] = {
      [&] { MPI_Wait(&request, MPI_STATUS_IGNORE); },   [&] { test_until_complete(request); },
      [&] { MPI_Win_flush_local(world.next, window); }, [&] { MPI_Win_flush_local_all(window); },
      [&] { MPI_Win_flush(world.next, window); },       [&] { MPI_Win_flush_all(window); }};
  window.epoch([&] {
    for (const auto& complete : completions) {
      for (const int size : {8, largest}) {
        for (const bool atomic : {false, true}) {
          Bytes fetched(size);
          if (atomic)
            MPI_Rget_accumulate(nullptr, 0, MPI_BYTE, fetched.data(), size, MPI_BYTE, world.next, window.at(world.next),
                                size, MPI_BYTE, MPI_NO_OP, window, &request);
          else
            MPI_Rget(fetched.data(), size, MPI_BYTE, world.next, window.at(world.next), size, MPI_BYTE, window,
                     &request);
          complete();
          EXPECT_TRUE(same_bytes(expected.data(), fetched)) << "completion " << &complete - completions;
          MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
      }
    }
  });
}

TEST_P(Transfers, RequestsMayBeWaitedForAfterTheEpoch) {
  const Window window(kind(), 8);
  window.local(1) = 1 + world.rank;
  const int value = 7;
  int fetched = 0;
  MPI_Request requests[2];
  window.epoch([&] {
    MPI_Rput(&value, 1, MPI_INT, world.next, window.at(world.next), 1, MPI_INT, window, &requests[0]);
    MPI_Rget(&fetched, 1, MPI_INT, world.next, window.at(world.next, 4), 1, MPI_INT, window, &requests[1]);
  });
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT_EQ(window.local(0), 7);
  EXPECT_EQ(fetched, 1 + world.next);
}

}  // namespace
}  // namespace farside::test
