// The allocator of shareable memory.
#include "common/memory/heap.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>
#include <thread>

#include "dice.hpp"
#include "perf/memory/backed_bytes.hpp"

namespace farside::test {
namespace {

constexpr std::byte kUsed{0xa5};

SharedHeap& heap() { return SharedHeap::of_process(); }

bool is_filled_with(std::span<const std::byte> block, std::byte value) {
  return block.empty() || (block[0] == value && std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0);
}

std::vector<std::byte*> filled_blocks(size_t count, size_t size, Use use) {
  std::vector<std::byte*> blocks(count);
  for (std::byte*& block : blocks) std::fill_n(block = heap().allocate("test", size, 8, use), size, kUsed);
  return blocks;
}

TEST(Heap, BlocksAreAlignedZeroedAndApart) {
  Dice dice(1);
  std::map<std::byte*, size_t> live;
  for (int step = 0; step < 5000; ++step) {
    const size_t size = dice.between(0, size_t{1} << dice.between(0, 18));
    const size_t alignment = size_t{1} << dice.between(0, dice.one_in(8) ? 22 : 8);
    const auto use = static_cast<Use>(dice.between(0, 2));
    std::byte* start = heap().allocate("test", size, alignment, use);
    ASSERT_EQ(RemoteAddress::of(start).value() % alignment, 0);
    ASSERT_TRUE(heap().contains({RemoteAddress::of(start), size}));
    ASSERT_TRUE(use == Use::alloc_mem || is_filled_with({start, size}, std::byte{0}));
    std::fill_n(start, size, kUsed);

    const auto [block, is_new] = live.emplace(start, size);
    ASSERT_TRUE(is_new);
    ASSERT_TRUE(std::next(block) == live.end() || start + size <= std::next(block)->first);
    ASSERT_TRUE(block == live.begin() || std::prev(block)->first + std::prev(block)->second <= start);

    while (dice.between(0, live.size()) > 300) {
      const auto victim = std::next(live.begin(), static_cast<ptrdiff_t>(dice.between(0, live.size() - 1)));
      ASSERT_TRUE(is_filled_with({victim->first, victim->second}, kUsed));
      heap().free(victim->first);
      live.erase(victim);
    }
  }
  for (const auto& [start, size] : live) heap().free(start);
  EXPECT_FALSE(heap().contains({RemoteAddress::of(&dice), 1}));
}

TEST(Heap, FreedMemoryGoesBackToTheSystemAroundWhatStays) {
  constexpr size_t kTotal = 160 * kMiB;
  constexpr size_t kSpacing = 16 * kMiB;
  for (const size_t size : {size_t{1000}, kMiB}) {
    const size_t before = backed_bytes();
    const std::vector<std::byte*> blocks = filled_blocks(kTotal / size, size, Use::alloc_mem);
    EXPECT_GE(backed_bytes(), blocks.size() * size);
    const auto stays = [&](size_t i) { return i % (kSpacing / size) == 0; };
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (!stays(i)) heap().free(blocks[i]);
    }
    EXPECT_LE(backed_bytes(), before + 85 * kMiB) << "blocks of " << size;
    for (size_t i = 0; i < blocks.size(); i += kSpacing / size) {
      EXPECT_TRUE(is_filled_with({blocks[i], size}, kUsed));
      heap().free(blocks[i]);
    }
  }
}

TEST(Heap, TheAddressesOfUntouchedBlocksGoBackToo) {
  constexpr size_t kSize = 48 * kMiB;
  std::vector<std::byte*> blocks(40);
  for (std::byte*& block : blocks) block = heap().allocate("test", kSize, 8, Use::alloc_mem);
  for (std::byte* block : blocks) heap().free(block);
  const auto is_kept = [](std::byte* block) { return heap().contains({RemoteAddress::of(block), kSize}); };
  EXPECT_LE(std::ranges::count_if(blocks, is_kept) * kSize, 400 * kMiB);
}

TEST(Heap, AThreadThatEndsLeavesItsBlocksToOthers) {
  std::set<std::byte*> places;
  for (int i = 0; i < 50; ++i) {
    std::thread([&] {
      for (std::byte* block : filled_blocks(4, 20 * kKiB, Use::alloc_mem)) heap().free(*places.insert(block).first);
    }).join();
  }
  EXPECT_LE(places.size(), 50);
}

TEST(Heap, ALargeWindowTakesNoMemoryUntilItIsTouched) {
  for (const size_t size : {kMiB, 32 * kMiB}) {
    for (int round = 0; round < 2; ++round) {
      std::byte* window = heap().allocate("test", size, 8, Use::window);
      std::vector<uint8_t> pages(size / page_size());
      ASSERT_EQ(mincore(window, size, pages.data()), 0);
      EXPECT_EQ(std::count(pages.begin(), pages.end(), 1), 0) << size << " bytes in round " << round;
      window[size / 2] = kUsed;
      heap().free(window);
    }
  }
}

// The ranks that share it must each touch their pages first.
TEST(Heap, ASharedWindowNeverGetsUsedPages) {
  heap().free(filled_blocks(1, 64 * kKiB, Use::shared_window)[0]);
  const SharedPtr<std::byte> window(heap().allocate("test", 64 * kKiB, 8, Use::shared_window));
  std::vector<uint8_t> pages(64 * kKiB / page_size());
  ASSERT_EQ(mincore(window.get(), 64 * kKiB, pages.data()), 0);
  EXPECT_EQ(std::count(pages.begin(), pages.end(), 1), 0);
}

TEST(Heap, RefusesMoreThanTheMachineHas) {
  EXPECT_THROW(heap().allocate("test", machine_memory() + 1, 8, Use::window), Error);
  EXPECT_THROW(heap().allocate("test", SIZE_MAX, 8, Use::alloc_mem), Error);
}

}  // namespace
}  // namespace farside::test
