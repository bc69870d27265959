// From the records that ranks publish to the way to each of them. Pure: no MPI, no system call, no shared state.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "common/address.hpp"
#include "osc/engine/counters.hpp"

namespace farside {

struct StateRegion;

enum class Flavor : uint8_t { allocate, allocate_shared, create, dynamic };

// A rank's description of its own memory. It cannot be made without its addresses, and nobody changes it.
struct Record {
  RemoteAddress state;
  AddressRange memory;  // Empty in a dynamic window.
  uint32_t unit;
  bool shareable;  // Neighbours can map the memory.
  // The keys to the two for RDMA follow the records, in this order. Zero: not registered.
  uint8_t state_key_length = 0;
  uint8_t memory_key_length = 0;
  bool on_device = false;  // Not even the owner can load from the memory.
};
static_assert(sizeof(Record) == 32, "the most that a rank costs a window until it is used");

// How an origin stands to a target.
struct Relation {
  enum class Place : uint8_t { self, same_host, other_host };

  Place place;
  bool accelerated;  // The btl between the two moves data without the target's CPU.
};

// Loads, stores and CPU atomics.
struct Mapped {
  StateRegion& state;
  std::byte* memory;
};
// Synchronises through the mapped state, but the memory is private. In a dynamic window, that is decided by region.
struct CrossMemory {
  StateRegion& state;
};
// The btl reads and writes the memory. Synchronisation and atomics are messages.
struct Accelerated {};
// The target's executor runs everything.
struct NonAccelerated {};

struct Route {
  RemoteAddress state;  // As the owner sees them, whatever the path.
  AddressRange memory;
  uint32_t unit;
  std::variant<Mapped, CrossMemory, Accelerated, NonAccelerated> path;

  // Null unless the path maps it.
  StateRegion* shared_state() const {
    if (const auto* cross = std::get_if<CrossMemory>(&path)) return &cross->state;
    return std::holds_alternative<Mapped>(path) ? &std::get<Mapped>(path).state : nullptr;
  }
  std::string_view name() const { return kRouteNames[path.index()]; }
};

// Turns a neighbour's addresses, or the origin's own, into local pointers.
class Mapper {
 public:
  virtual StateRegion& map_state(RemoteAddress state) = 0;
  virtual std::byte* map_memory(AddressRange memory) = 0;

 protected:
  ~Mapper() = default;
};

struct RoutePolicy {
  Flavor flavor;
  bool cpu_atomics;  // Off: neighbours are reached as other hosts are. Shared windows ignore it.
};

Route route_to(const Record& target, Relation relation, RoutePolicy policy, Mapper& mapper);

// Whether every rank reaches every state with its CPU. The same on all ranks.
bool all_share_states(size_t ranks, bool one_host, RoutePolicy policy);
// Whether every route of every rank is Mapped, so that the window needs no messages. The same on all ranks.
bool is_wholly_mapped(std::span<const Record> records, bool one_host, RoutePolicy policy);

}  // namespace farside
