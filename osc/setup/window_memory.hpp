// The memory of a window: this rank's own part, and the mappings of its neighbours' parts.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "common/memory/heap.hpp"
#include "osc/setup/hints.hpp"
#include "osc/setup/record_table.hpp"
#include "osc/setup/team.hpp"

namespace farside {

class WindowMemory {
 public:
  WindowMemory(Team& team, Flavor flavor) : team_(team), flavor_(flavor) {}
  WindowMemory(const WindowMemory&) = delete;
  WindowMemory& operator=(const WindowMemory&) = delete;
  ~WindowMemory();

  // Collective, for a shared window. Rank 0 allocates for all, unless all allow separate parts.
  void place_shared(const ompi::Communicator& comm, uint64_t size, const Hints& hints);
  // This rank's part: the user's own, the one that place_shared() gave it, or new memory.
  AddressRange provide(std::byte* base, uint64_t size, const Hints& hints);

  // Collective. Under `ulimit -v`, a neighbour's part is mapped now, since at its first use nothing could be done if it
  // did not fit. If one does not, a shared window fails, and in any other the records become those of private memory.
  void map_ahead(const ompi::Communicator& comm, std::span<Record> records);

  // Whether all ranks' parts follow each other.
  bool is_one_block() const { return common_block_.has_value(); }
  // Whether neighbours can map this rank's memory.
  bool is_shareable(AddressRange memory) const;

 private:
  friend class PeerMapper;

  AddressRange allocate(uint64_t size, size_t alignment);

  Team& team_;
  Flavor flavor_;
  SharedPtr<std::byte> allocated_;
  // In a contiguous shared window, rank 0's block as this rank sees it.
  std::optional<AddressRange> common_block_;
  std::byte* common_memory_ = nullptr;
  int64_t own_offset_ = 0;
  Ref<Segment> common_segment_;
  std::map<int, Ref<Segment>> mapped_ahead_;
};

// Maps one rank's memory. The pointers stay valid while `segments` is kept.
class PeerMapper final : public Mapper {
 public:
  PeerMapper(const WindowMemory& memory, const RecordTable& records, int rank, std::vector<Ref<Segment>>& segments)
      : memory_(memory), records_(records), rank_(rank), segments_(segments) {}

  StateRegion& map_state(RemoteAddress state) override;
  std::byte* map_memory(AddressRange memory) override;

 private:
  std::byte* map(AddressRange range);

  const WindowMemory& memory_;
  const RecordTable& records_;
  int rank_;
  std::vector<Ref<Segment>>& segments_;
};

}  // namespace farside
