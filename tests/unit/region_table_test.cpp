// The table of attached regions against std::map.
#include "osc/state/region_table.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "dice.hpp"

namespace farside::test {
namespace {

using EndsByStart = std::map<uint64_t, uint64_t>;

uint64_t attached_bytes(const EndsByStart& regions, AddressRange range) {
  uint64_t bytes = 0;
  for (const auto& [start, end] : regions) {
    const uint64_t from = std::max(start, range.start.value());
    bytes += std::max(from, std::min(end, range.end())) - from;
  }
  return bytes;
}

uint32_t depth_below(const RegionNode* nodes, uint32_t at) {
  return at == 0 ? 0 : 1 + std::max(depth_below(nodes, nodes[at].child[0]), depth_below(nodes, nodes[at].child[1]));
}

TEST(Regions, MatchAPlainMap) {
  Dice dice(1);
  RegionIndex index;
  RegionTable table(index);
  EndsByStart model;
  uint64_t detaches = 0;
  const auto random_range = [&] {
    return AddressRange{RemoteAddress((uint64_t{1} << 40) + dice.between(0, 600)), dice.between(1, 6)};
  };
  for (int step = 0; step < 20000; ++step) {
    const AddressRange region = random_range();
    if (dice.one_in(3)) {
      if (model.erase(region.start.value()) == 1) {
        table.detach(region.start);
        ++detaches;
      } else {
        ASSERT_THROW(table.detach(region.start), Error);
      }
    } else if (attached_bytes(model, region) == 0) {
      table.attach(region);
      model[region.start.value()] = region.end();
    } else {
      ASSERT_THROW(table.attach(region), Error);
    }
    const AddressRange wanted = random_range();
    const std::optional<AddressRange> found = table.find(wanted);
    ASSERT_EQ(found.has_value(), attached_bytes(model, wanted) == wanted.size) << "step " << step;
    ASSERT_TRUE(!found || (found->contains(wanted) && attached_bytes(model, *found) == found->size)) << "step " << step;
  }
  EXPECT_EQ(index.detaches, detaches);
}

TEST(Regions, HeightStaysLogarithmic) {
  constexpr uint64_t kRegions = 1 << 15;
  // Odd steps visit every place once: rising, falling and scattered.
  for (const uint64_t step : {uint64_t{1}, kRegions - 1, uint64_t{12345}}) {
    RegionIndex index;
    RegionTable table(index);
    const auto start_of = [&](uint64_t i) { return RemoteAddress(16 * (i * step % kRegions)); };
    const auto depth = [&] {
      return depth_below(reinterpret_cast<const RegionNode*>(index.nodes.start.own_pointer()), index.root);
    };
    for (uint64_t i = 0; i < kRegions; ++i) table.attach({start_of(i), 8});
    EXPECT_LE(depth(), 1.45 * std::log2(kRegions));
    constexpr uint64_t kKept = 64;
    for (uint64_t i = kKept; i < kRegions; ++i) table.detach(start_of(i));
    EXPECT_LE(depth(), 1.45 * std::log2(kKept));
  }
}

}  // namespace
}  // namespace farside::test
