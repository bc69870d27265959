#include "osc/state/region_table.hpp"

#include <algorithm>
#include <mutex>

#include "common/error.hpp"

namespace farside {
namespace {

const RegionNode* find_overlap(const RegionNode* nodes, uint32_t at, uint64_t start, uint64_t end) {
  while (at != 0) {
    const RegionNode& node = nodes[at];
    if (start < node.end && node.start < end) return &node;
    at = node.child[start >= node.end ? 1 : 0];
  }
  return nullptr;
}

}  // namespace

std::optional<AddressRange> find_attached(const RegionNode* nodes, uint32_t root, AddressRange wanted) {
  const auto holding = [&](uint64_t address) { return find_overlap(nodes, root, address, address + 1); };
  const RegionNode* first = holding(wanted.start.value());
  for (const RegionNode* last = first; last; last = holding(last->end)) {
    const AddressRange joined{RemoteAddress(first->start), last->end - first->start};
    if (joined.contains(wanted)) return joined;
  }
  return {};
}

void RegionTable::attach(AddressRange region) {
  if (region.size == 0) {
    empty_regions_.insert(region.start.value());
    return;
  }
  if (region.end() < region.size) fail(Fault::size, "the region at ", region.start, " runs past the last address");
  if (const RegionNode* other = find_overlap(nodes_.get(), index_.root, region.start.value(), region.end())) {
    fail(Fault::attach, "the ", region.size, " bytes at ", region.start, " overlap the ", other->end - other->start,
         " attached at ", RemoteAddress(other->start));
  }
  const std::lock_guard guard(index_.lock);
  index_.root = insert(index_.root, new_node(region));
}

bool RegionTable::detach(RemoteAddress start) {
  if (const auto empty = empty_regions_.find(start.value()); empty != empty_regions_.end()) {
    empty_regions_.erase(empty);
    return false;
  }
  const RegionNode* region = find_overlap(nodes_.get(), index_.root, start.value(), start.value() + 1);
  if (!region || region->start != start.value()) fail(Fault::base, "no attached region starts at ", start);
  const std::lock_guard guard(index_.lock);
  index_.root = erase(index_.root, start.value());
  index_.detaches.fetch_add(1);
  return true;
}

uint32_t RegionTable::new_node(AddressRange region) {
  if (first_free_ == 0 && used_ >= capacity_) {
    const uint32_t capacity = std::max(2 * capacity_, 64U);
    SharedPtr<RegionNode> larger = make_in_shared_memory<RegionNode>("regions", (capacity - 1) * sizeof(RegionNode));
    std::copy_n(nodes_.get(), capacity_, larger.get());
    nodes_ = std::move(larger);
    capacity_ = capacity;
    index_.nodes = {RemoteAddress::of(nodes_.get()), capacity * sizeof(RegionNode)};
  }
  const uint32_t at = first_free_ != 0 ? std::exchange(first_free_, node(first_free_).child[0]) : used_++;
  node(at) = {region.start.value(), region.end(), {0, 0}, 1};
  return at;
}

uint32_t RegionTable::insert(uint32_t at, uint32_t fresh) {
  if (at == 0) return fresh;
  uint32_t& child = node(at).child[node(fresh).start > node(at).start ? 1 : 0];
  child = insert(child, fresh);
  return rebalance(at);
}

uint32_t RegionTable::erase(uint32_t at, uint64_t start) {
  RegionNode& here = node(at);
  if (here.start == start) {
    if (here.child[0] == 0 || here.child[1] == 0) {
      const uint32_t heir = here.child[0] | here.child[1];
      here.child[0] = std::exchange(first_free_, at);
      return heir;
    }
    uint32_t next = here.child[1];
    while (node(next).child[0] != 0) next = node(next).child[0];
    start = here.start = node(next).start;
    here.end = node(next).end;
  }
  uint32_t& child = here.child[start >= here.start ? 1 : 0];
  child = erase(child, start);
  return rebalance(at);
}

uint32_t RegionTable::rebalance(uint32_t at) {
  const auto height = [&](uint32_t parent, int side) { return node(node(parent).child[side]).height; };
  update_height(at);
  for (const int heavy : {0, 1}) {
    if (height(at, heavy) <= height(at, 1 - heavy) + 1) continue;
    uint32_t& child = node(at).child[heavy];
    if (height(child, 1 - heavy) > height(child, heavy)) child = lift_child(child, 1 - heavy);
    return lift_child(at, heavy);
  }
  return at;
}

uint32_t RegionTable::lift_child(uint32_t at, int side) {
  const uint32_t lifted = node(at).child[side];
  node(at).child[side] = std::exchange(node(lifted).child[1 - side], at);
  update_height(at);
  update_height(lifted);
  return lifted;
}

void RegionTable::update_height(uint32_t at) {
  node(at).height = 1 + std::max(node(node(at).child[0]).height, node(node(at).child[1]).height);
}

}  // namespace farside
