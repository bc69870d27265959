// The allocator of shareable memory.
#include "common/memory/heap.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "dice.hpp"

namespace farside::test {
namespace {

size_t backed_bytes(const SharedHeap& heap) {
  struct stat status {};
  EXPECT_EQ(fstat(heap.arena().descriptor(), &status), 0);
  return static_cast<size_t>(status.st_blocks) * 512;
}

bool is_filled_with(std::span<const std::byte> block, std::byte value) {
  return std::all_of(block.begin(), block.end(), [&](std::byte byte) { return byte == value; });
}

TEST(Heap, BlocksAreAlignedZeroedAndApart) {
  constexpr std::byte kUsed{0xa5};
  Dice dice(1);
  SharedHeap heap;
  std::map<std::byte*, size_t> live;
  for (int step = 0; step < 5000; ++step) {
    const size_t size = dice.between(0, size_t{1} << dice.between(0, 17));
    const size_t alignment = size_t{1} << dice.between(0, dice.one_in(8) ? 21 : 8);
    std::byte* start = heap.allocate("test", size, alignment, SharedHeap::Fill::zero);
    ASSERT_EQ(RemoteAddress::of(start).value() % alignment, 0);
    ASSERT_TRUE(heap.arena().range().contains({RemoteAddress::of(start), size}));
    ASSERT_TRUE(is_filled_with({start, size}, std::byte{0}));
    std::fill_n(start, size, kUsed);

    const auto [block, is_new] = live.emplace(start, size);
    ASSERT_TRUE(is_new);
    ASSERT_TRUE(std::next(block) == live.end() || start + size <= std::next(block)->first);
    ASSERT_TRUE(block == live.begin() || std::prev(block)->first + std::prev(block)->second <= start);

    while (dice.between(0, live.size()) > 300) {
      const auto victim = std::next(live.begin(), static_cast<ptrdiff_t>(dice.between(0, live.size() - 1)));
      ASSERT_TRUE(is_filled_with({victim->first, victim->second}, kUsed));
      heap.free(victim->first);
      live.erase(victim);
    }
  }
}

TEST(Heap, FreedMemoryGoesBackToTheSystem) {
  constexpr size_t kTotal = 64 * kMiB;
  // The arena keeps 8 MiB of recent extents, and the heap one pool.
  constexpr size_t kMostKept = 20 * kMiB;
  for (const size_t size : {size_t{1000}, 100 * kKiB, kTotal}) {
    SharedHeap heap;
    std::vector<std::byte*> blocks(kTotal / size);
    for (std::byte*& block : blocks) {
      block = heap.allocate("test", size, 8, SharedHeap::Fill::any);
      std::memset(block, 1, size);
    }
    EXPECT_GE(backed_bytes(heap), blocks.size() * size);
    for (std::byte* block : blocks) heap.free(block);
    EXPECT_LE(backed_bytes(heap), kMostKept) << "blocks of " << size;
  }
}

TEST(Heap, RefusesMoreThanTheMachineHas) {
  SharedHeap heap;
  EXPECT_THROW(heap.allocate("test", machine_memory() + 1, 8, SharedHeap::Fill::any), Error);
  EXPECT_THROW(heap.allocate("test", SIZE_MAX, 8, SharedHeap::Fill::any), Error);
}

}  // namespace
}  // namespace farside::test
