// The regions attached to a dynamic window: an AVL tree in shared memory, which neighbours search for themselves.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <set>

#include "common/address.hpp"
#include "common/data/shape.hpp"
#include "common/memory/heap.hpp"
#include "common/spin_lock.hpp"

namespace farside {

// Linked by index, so that it reads the same wherever it is mapped. Node zero stands for none.
struct RegionNode {
  uint64_t start;
  uint64_t end;
  uint32_t child[2];
  uint32_t height;
};

// The part that lies in the state region.
struct RegionIndex {
  // A lookup stays true until this changes.
  std::atomic<uint64_t> detaches{0};
  // Guards the rest, and the nodes.
  alignas(kCacheLine) SpinLock lock;
  uint32_t root = 0;
  AddressRange nodes{RemoteAddress(0), 0};
};

// The attached range that holds all of `wanted`, joined from adjacent regions if need be.
std::optional<AddressRange> find_attached(const RegionNode* nodes, uint32_t root, AddressRange wanted);

// The owner's side. The caller serialises its calls.
class RegionTable {
 public:
  explicit RegionTable(RegionIndex& index) : index_(index) {}

  void attach(AddressRange region);
  // Returns false if what went was an empty region, which may share its address with another.
  bool detach(RemoteAddress start);
  std::optional<AddressRange> find(AddressRange wanted) const {
    return find_attached(nodes_.get(), index_.root, wanted);
  }

 private:
  RegionNode& node(uint32_t at) const { return nodes_.get()[at]; }
  uint32_t new_node(AddressRange region);
  uint32_t insert(uint32_t at, uint32_t fresh);
  uint32_t erase(uint32_t at, uint64_t start);
  uint32_t rebalance(uint32_t at);
  uint32_t lift_child(uint32_t at, int side);
  void update_height(uint32_t at);

  RegionIndex& index_;
  SharedPtr<RegionNode> nodes_;
  uint32_t capacity_ = 0;
  uint32_t used_ = 1;
  uint32_t first_free_ = 0;
  std::multiset<uint64_t> empty_regions_;  // They hold nothing, and may lie anywhere.
};

}  // namespace farside
