#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <deque>
#include <optional>
#include <string>

#include "fixture.hpp"

namespace farside::test {
namespace {

// Each rank of the window's communicator writes to the first int of the next.
void check_ring(const Window& window, MPI_Comm comm, int salt = 1) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int value = 100 * salt + rank;
  window.epoch([&] { window.put(value, (rank + 1) % size, 0); });
  EXPECT_EQ(window.local(0), 100 * salt + (rank + size - 1) % size);
}

void* attribute(MPI_Win win, int key) {
  void* value = nullptr;
  int found = 0;
  MPI_Win_get_attr(win, key, &value, &found);
  EXPECT_TRUE(found) << "attribute " << key;
  return value;
}

std::string hint(MPI_Win win, const char* key) {
  MPI_Info info;
  MPI_Win_get_info(win, &info);
  char value[128] = {};
  int found = 0;
  MPI_Info_get(info, key, sizeof value - 1, value, &found);
  MPI_Info_free(&info);
  return found ? value : "(absent)";
}

bool is_aligned(const void* address, int alignment) {
  return reinterpret_cast<std::uintptr_t>(address) % alignment == 0;
}

struct Segment {
  Segment(MPI_Win win, int rank) { MPI_Win_shared_query(win, rank, &size, &unit, &base); }

  MPI_Aint size = -1;
  int unit = -1;
  std::uint8_t* base = nullptr;
};

using Windows = KindTest;
INSTANTIATE_FOR(Windows, all_kinds());

TEST_P(Windows, OnSelf) { check_ring(Window(kind(), 4, {.comm = MPI_COMM_SELF}), MPI_COMM_SELF); }

TEST_P(Windows, OnOddAndEvenRanks) {
  const SplitComm comm(world.rank % 2, world.rank);
  check_ring(Window(kind(), 4, {.comm = comm}), comm);
}

TEST_P(Windows, OnReversedRanks) {
  const SplitComm comm(0, -world.rank);
  const Window window(kind(), 4, {.comm = comm});
  check_ring(window, comm);
  barrier();

  // Groups name processes, while targets are ranks in the window.
  MPI_Win_post(Group({world.previous}), 0, window);
  MPI_Win_start(Group({world.next}), 0, window);
  window.put(world.rank, world.last - world.next, 0);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  EXPECT_EQ(window.local(0), world.previous);
}

TEST_P(Windows, OutliveTheirCommunicator) {
  std::optional<SplitComm> comm(std::in_place, 0, world.rank);
  Window window(kind(), 4, {.comm = *comm});
  window.synchronise_on(MPI_COMM_WORLD);
  comm.reset();
  const SplitComm successor(0, -world.rank);  // Likely to reuse the context id.
  check_ring(window, MPI_COMM_WORLD);
  MPI_Win_fence(0, window);
  window.put(world.rank, world.next, 0);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.local(0), world.previous);
}

TEST_P(Windows, AllRanksEmpty) {
  const Window window(kind(), 0);
  window.epoch([&] { EXPECT_EQ(MPI_Put(nullptr, 0, MPI_INT, world.next, 0, 0, MPI_INT, window), MPI_SUCCESS); });
}

TEST_P(Windows, AllRanksButOneEmpty) {
  for (int owner = 0; owner < world.size; ++owner) {
    const Window window(kind(), world.rank == owner ? 4 : 0);
    window.epoch([&] { window.fetch_and_op(1, MPI_SUM, owner, 0); });
    window.epoch([&] { EXPECT_EQ(window.get(owner, 0), world.size); });
  }
}

TEST_P(Windows, SizesAndUnitsDifferByRank) {
  const auto unit_of = [](int rank) { return 3 + 5 * rank; };
  const auto size_of = [&](int rank) { return unit_of(rank) * (700 * rank + 11 + world.size); };
  const auto slot_of = [&](int origin, int target) { return size_of(target) - (origin + 1) * unit_of(target); };
  const Window window(kind(), size_of(world.rank), {.unit = unit_of(world.rank)});
  const Bytes mark(unit_of(world.last), world.rank + 1);
  window.epoch([&] {
    for (int target = 0; target < world.size; ++target)
      MPI_Put(mark.data(), unit_of(target), MPI_BYTE, target, window.at(target, slot_of(world.rank, target)),
              unit_of(target), MPI_BYTE, window);
  });
  Bytes expected(window.size());
  for (int origin = 0; origin < world.size; ++origin)
    std::fill_n(&expected[slot_of(origin, world.rank)], unit_of(world.rank), origin + 1);
  EXPECT_TRUE(same_bytes(window.data(), expected));
}

TEST_P(Windows, Attributes) {
  const Window window(kind(), 24 * (world.rank + 1), {.unit = 12});
  const bool dynamic = is_dynamic(kind());
  int flavor = dynamic ? MPI_WIN_FLAVOR_DYNAMIC : MPI_WIN_FLAVOR_CREATE;
  if (kind() == Kind::allocate) flavor = MPI_WIN_FLAVOR_ALLOCATE;
  if (kind() == Kind::allocate_shared) flavor = MPI_WIN_FLAVOR_SHARED;
  EXPECT_EQ(attribute(window, MPI_WIN_BASE), dynamic ? MPI_BOTTOM : window.data<void>());
  EXPECT_EQ(*static_cast<MPI_Aint*>(attribute(window, MPI_WIN_SIZE)), dynamic ? 0 : window.size());
  EXPECT_EQ(*static_cast<int*>(attribute(window, MPI_WIN_DISP_UNIT)), dynamic ? 1 : 12);
  EXPECT_EQ(*static_cast<int*>(attribute(window, MPI_WIN_CREATE_FLAVOR)), flavor);
  EXPECT_EQ(*static_cast<int*>(attribute(window, MPI_WIN_MODEL)), MPI_WIN_UNIFIED);
}

TEST_P(Windows, ManyAtOnceFreedOutOfOrder) {
  std::deque<std::optional<Window>> windows(scaled(24));
  const int count = static_cast<int>(windows.size());
  for (auto& window : windows) window.emplace(kind(), 4);
  for (int i = 0; i < count; i += 3) windows[i].reset();
  for (int i = 0; i < count; i += 3) windows[i].emplace(kind(), 4);
  for (int i = 0; i < count; ++i) check_ring(*windows[i], MPI_COMM_WORLD, i);
  for (int i = 0; i < count; ++i) EXPECT_EQ(windows[i]->local(0), 100 * i + world.previous);
}

TEST_P(Windows, DefaultHints) {
  const Window window(kind(), 4);
  EXPECT_EQ(hint(window, "no_locks"), "false");
  EXPECT_EQ(hint(window, "accumulate_ordering"), "rar,raw,war,waw");
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op_no_op");
  EXPECT_EQ(hint(window, "same_size"), "false");
  EXPECT_EQ(hint(window, "same_disp_unit"), "false");
  EXPECT_EQ(hint(window, "mpi_accumulate_granularity"), "0");
}

TEST_P(Windows, HintsGivenAtCreationAreReported) {
  const std::initializer_list<std::pair<const char*, const char*>> hints = {
      {"no_locks", "true"},  {"accumulate_ordering", "none"}, {"accumulate_ops", "same_op"},
      {"same_size", "true"}, {"same_disp_unit", "true"},      {"mpi_accumulate_granularity", "8"}};
  const Window window(kind(), 4, {.info = Info(hints)});
  for (const auto& [key, value] : hints) EXPECT_EQ(hint(window, key), value) << key;
  const int one = 1;
  MPI_Win_fence(0, window);
  MPI_Accumulate(&one, 1, MPI_INT, world.next, window.at(world.next), 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  EXPECT_EQ(window.local(0), 1);
}

TEST_P(Windows, SetInfoChangesOnlyTheHintsItNames) {
  const Window window(kind(), 4, {.info = Info({{"no_locks", "true"}, {"accumulate_ops", "same_op"}})});
  MPI_Win_set_info(window, Info({{"no_locks", "false"}, {"accumulate_ordering", "rar,waw"}, {"unknown_key", "1"}}));
  EXPECT_EQ(hint(window, "no_locks"), "false");
  EXPECT_EQ(hint(window, "accumulate_ordering"), "rar,waw");
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op");
  MPI_Win_set_info(window, Info({{"accumulate_ops", "same_op_no_op"}}));
  EXPECT_EQ(hint(window, "accumulate_ops"), "same_op_no_op");
  check_ring(window, MPI_COMM_WORLD);
}

using AllocatedWindows = KindTest;
INSTANTIATE_FOR(AllocatedWindows, allocated_kinds());

TEST_P(AllocatedWindows, MinimumAlignmentIsHonoured) {
  for (const int alignment : {64, 4 * kib, 2 * mib}) {
    const std::string text = std::to_string(alignment);
    const Info info({{"mpi_minimum_memory_alignment", text.c_str()}, {"alloc_shared_noncontig", "true"}});
    const Window window(kind(), 20 + world.rank, {.info = info});
    EXPECT_TRUE(is_aligned(window.data(), alignment)) << alignment;
    EXPECT_EQ(hint(window, "mpi_minimum_memory_alignment"), text);
    check_ring(window, MPI_COMM_WORLD);
  }
}

using SharedQuery = KindTest;
INSTANTIATE_FOR(SharedQuery, static_kinds());

// Stores through every pointer that the query gives, and expects each owner to see exactly those stores.
void check_aliases(const Window& window, bool all_are_mapped) {
  std::vector<int> stored(world.size);
  window.epoch([&] {
    for (int peer = 0; peer < world.size; ++peer) {
      const Segment segment(window, peer);
      if (segment.size == 0 && peer != world.rank && !all_are_mapped) continue;
      EXPECT_EQ(segment.size, 4 * (world.size + peer));
      EXPECT_EQ(segment.unit, 1 + peer);
      if (segment.size > 0) reinterpret_cast<int*>(segment.base)[world.rank] = stored[peer] = 1 + world.rank;
    }
    MPI_Win_sync(window);
  });
  std::vector<int> expected(world.size);
  MPI_Alltoall(stored.data(), 1, MPI_INT, expected.data(), 1, MPI_INT, MPI_COMM_WORLD);
  for (int peer = 0; peer < world.size; ++peer) EXPECT_EQ(window.local(peer), expected[peer]);
}

TEST_P(SharedQuery, PointersAliasThePeersMemory) {
  const Window window(kind(), 4 * (world.size + world.rank), {.unit = 1 + world.rank});
  check_aliases(window, kind() == Kind::allocate_shared);
}

TEST_P(SharedQuery, LoadsFollowTheStoresBeforeAFenceWithNothingToComplete) {
  const Window window(kind(), 4);
  const Segment first(window, 0);
  if (world.rank == 0) dawdle();
  window.local(0) = 7;
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  EXPECT_TRUE(first.size == 0 || *reinterpret_cast<const int*>(first.base) == 7);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

// The pointer is taken before the first epoch, or inside it.
TEST_P(SharedQuery, PostAndStartOrderLoadsAndStores) {
  REQUIRE_RANKS(2);
  for (const bool queries_late : {false, true}) {
    const Window window(kind(), 8);
    std::optional<Segment> first;
    if (!queries_late) first.emplace(window, 0);
    for (int round = 1; round <= 2 && world.rank <= 1; ++round) {
      if (world.rank == 0) {
        dawdle();
        window.local(0) = round;
        MPI_Win_post(Group({1}), 0, window);
        MPI_Win_wait(window);
        EXPECT_EQ(window.local(1), round);
        continue;
      }
      MPI_Win_start(Group({0}), 0, window);
      if (!first) first.emplace(window, 0);
      if (auto* words = reinterpret_cast<volatile int*>(first->base); first->size > 0) {
        EXPECT_EQ(words[0], round);
        words[1] = round;
      } else {
        window.put(round, 0, 1);
      }
      MPI_Win_complete(window);
    }
  }
}

TEST_P(SharedQuery, StoresPrecedeAFenceWithNothingToComplete) {
  const Window window(kind(), 4);
  int stores = 0;
  MPI_Win_fence(0, window);
  if (world.rank == world.last) {
    dawdle();
    const Segment first(window, 0);
    if (first.size > 0) stores = *reinterpret_cast<int*>(first.base) = 1;
  }
  MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, window);
  const int seen = window.local(0);
  EXPECT_EQ(sum_over_ranks(seen), sum_over_ranks(stores));
}

using SharedWindows = KindTest;
INSTANTIATE_FOR(SharedWindows, std::vector({Kind::allocate_shared}));

TEST_P(SharedWindows, AreContiguousByDefault) {
  const auto size_of = [](int rank) { return rank == 1 ? 0 : 13 + rank; };
  const Window window(kind(), size_of(world.rank));
  EXPECT_EQ(hint(window, "alloc_shared_noncontig"), "false");
  const std::uint8_t* end = Segment(window, 0).base;
  for (int peer = 0; peer < world.size; ++peer) {
    const Segment segment(window, peer);
    EXPECT_EQ(segment.size, size_of(peer));
    EXPECT_TRUE(segment.size == 0 || segment.base == end) << "rank " << peer;
    end += segment.size;
  }
}

TEST_P(SharedWindows, MayBeNoncontiguous) {
  const Window window(kind(), 4 * (world.size + world.rank),
                      {.unit = 1 + world.rank, .info = Info({{"alloc_shared_noncontig", "true"}})});
  EXPECT_EQ(hint(window, "alloc_shared_noncontig"), "true");
  check_aliases(window, true);
}

TEST_P(SharedWindows, ProcNullFindsTheFirstRankWithMemory) {
  const int first = world.size / 2;
  const Window window(kind(), world.rank < first ? 0 : 8 + world.rank);
  const Segment found(window, MPI_PROC_NULL);
  EXPECT_EQ(found.size, 8 + first);
  EXPECT_TRUE(found.base == Segment(window, first).base);
  EXPECT_EQ(Segment(Window(kind(), 0), MPI_PROC_NULL).size, 0);
}

using AllocMem = MpiTest;

TEST_F(AllocMem, MinimumAlignmentIsHonoured) {
  for (const int alignment : {8, 256, 4 * kib, 2 * mib}) {
    const Info info({{"mpi_minimum_memory_alignment", std::to_string(alignment).c_str()}});
    std::vector<void*> blocks;
    for (const int size : {1, 24, 5000, 300 * kib}) {
      MPI_Alloc_mem(size, info, &blocks.emplace_back());
      EXPECT_TRUE(is_aligned(blocks.back(), alignment)) << size << " bytes aligned to " << alignment;
      std::memset(blocks.back(), 1, size);
    }
    for (void* block : blocks) MPI_Free_mem(block);
  }
}

TEST_F(AllocMem, BlocksDoNotOverlap) {
  const auto size_of = [](int i) { return 1 + (i * 7919 % 97 << i % 11); };
  std::deque<std::optional<UserMemory>> blocks(scaled(300));
  const int count = static_cast<int>(blocks.size());
  for (const int step : {1, 2, 3})
    for (int i = 0; i < count; i += step)
      std::memset(blocks[i].emplace(Kind::create_alloc_mem, size_of(i)).data(), i % 256, size_of(i));
  for (int i = 0; i < count; ++i) EXPECT_TRUE(same_bytes(blocks[i]->data(), Bytes(size_of(i), i % 256)));
}

TEST_F(AllocMem, WindowsMayCoverAnyPartAndOverlap) {
  const UserMemory memory(Kind::create_alloc_mem, 20 * kib);
  Bytes expected(20 * kib);
  std::memset(memory.data(), 0, expected.size());
  const int starts[] = {4099, 4001};
  const std::uint8_t mark = 7;
  MPI_Win wins[2];
  for (int i = 0; i < 2; ++i)
    MPI_Win_create(memory.data() + starts[i], 9000, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &wins[i]);
  for (int i = 0; i < 2; ++i) {
    MPI_Win_fence(0, wins[i]);
    MPI_Put(&mark, 1, MPI_BYTE, world.next, 8999, 1, MPI_BYTE, wins[i]);
    MPI_Win_fence(0, wins[i]);
    MPI_Win_free(&wins[i]);
    expected[starts[i] + 8999] = mark;
  }
  EXPECT_TRUE(same_bytes(memory.data(), expected));
}

// The child may get a private copy or die on the store; either keeps the parent safe.
TEST_F(AllocMem, StoresOfAForkedChildStayInTheChild) {
  for (const int size : {64, mib}) {
    const Window window(Kind::create_alloc_mem, size);
    const pid_t child = fork();
    if (child == 0) {
      std::signal(SIGSEGV, [](int) { _exit(0); });
      for (int i = 0; i < size / 4; ++i) window.local(i) = -1;
      _exit(0);
    }
    EXPECT_EQ(waitpid(child, nullptr, 0), child);
    EXPECT_TRUE(same_bytes(window.data(), Bytes(size)));
    check_ring(window, MPI_COMM_WORLD);
  }
}

}  // namespace
}  // namespace farside::test
