#include "osc/setup/window_memory.hpp"

#include <algorithm>

#include "osc/state/state_region.hpp"

namespace farside {

WindowMemory::~WindowMemory() {
  for (const int rank : team_.sharers()) {
    if (rank != team_.rank()) team_.neighbour(rank).unmap_freed();
  }
}

AddressRange WindowMemory::allocate(uint64_t size, size_t alignment) {
  const Use use = flavor_ == Flavor::allocate_shared ? Use::shared_window : Use::window;
  allocated_.reset(
      SharedHeap::of_process().allocate("window", round_up(size, kCacheLine), std::max(alignment, kCacheLine), use));
  return {RemoteAddress::of(allocated_.get()), size};
}

void WindowMemory::place_shared(const ompi::Communicator& comm, uint64_t size, const Hints& hints) {
  struct Wish {
    uint64_t size;
    uint64_t alignment;
    bool noncontiguous;
  };
  const std::vector<Wish> wishes = gather(comm, [&] {
    if (!team_.shares_memory()) fail(Fault::shared, "the ranks of a shared window must be able to share memory");
    return Wish{std::min(size, machine_memory() + 1), hints.alignment, hints.noncontiguous};
  });
  if (std::all_of(wishes.begin(), wishes.end(), [](const Wish& wish) { return wish.noncontiguous; })) return;

  uint64_t total = 0;
  uint64_t alignment = 0;
  for (const Wish& wish : wishes) {
    if (&wish == &wishes[static_cast<size_t>(comm.rank())]) own_offset_ = static_cast<int64_t>(total);
    total += wish.size;
    alignment = std::max(alignment, wish.alignment);
  }
  common_block_ = gather(comm, [&] {
    return comm.rank() == 0 ? allocate(total, alignment) : AddressRange{RemoteAddress(0), 0};
  })[0];
  agree(comm, [&] {
    if (comm.rank() == 0) return;
    common_segment_ = team_.neighbour(0).map(*common_block_);
    common_segment_->include_in_core_files();
  });
  common_memory_ = common_segment_ ? common_segment_->locate(common_block_->start) : allocated_.get();
}

AddressRange WindowMemory::provide(std::byte* base, uint64_t size, const Hints& hints) {
  if (flavor_ == Flavor::create || flavor_ == Flavor::dynamic) {
    const AddressRange memory{RemoteAddress::of(base), size};
    HugePages::of_process().collapse(memory);
    return memory;
  }
  if (common_block_) return {RemoteAddress::of(common_memory_) + own_offset_, size};
  return allocate(size, hints.alignment);
}

void WindowMemory::map_ahead(const ompi::Communicator& comm, std::span<Record> records) {
  if (!team_.limits_addresses() || common_block_ || flavor_ == Flavor::dynamic) return;
  const bool is_shared = flavor_ == Flavor::allocate_shared;
  const auto map_all = [&] {
    for (const int rank : is_shared ? team_.sharers() : team_.ranks_on_this_host()) {
      const Record& record = records[static_cast<size_t>(rank)];
      if (rank != team_.rank() && record.shareable && record.memory.size > 0)
        mapped_ahead_.emplace(rank, team_.neighbour(rank).map(record.memory));
    }
  };
  if (is_shared) return agree(comm, map_all);
  if (comm.least(attempt(map_all) ? 0 : 1) == 1) return;
  mapped_ahead_.clear();
  for (Record& record : records) record.shareable = false;
}

bool WindowMemory::is_shareable(AddressRange memory) const {
  return common_block_ || SharedHeap::of_process().contains(memory);
}

StateRegion& PeerMapper::map_state(RemoteAddress state) {
  return *reinterpret_cast<StateRegion*>(map({state, StateRegion::size_with(memory_.team_.sharers().size())}));
}

std::byte* PeerMapper::map_memory(AddressRange memory) {
  if (const auto ahead = memory_.mapped_ahead_.find(rank_); ahead != memory_.mapped_ahead_.end())
    return ahead->second->locate(memory.start);
  if (!memory_.common_block_) return map(memory);
  // The parts lie in rank order, and each rank has mapped the block at an address of its own.
  std::byte* part = memory_.common_memory_;
  for (int rank = 0; rank < rank_; ++rank) part += records_[rank].memory.size;
  return part;
}

std::byte* PeerMapper::map(AddressRange range) {
  if (rank_ == memory_.team_.rank()) return range.start.own_pointer();
  return segments_.emplace_back(memory_.team_.neighbour(rank_).map(range))->locate(range.start);
}

}  // namespace farside
