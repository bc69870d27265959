// What this rank gives to a window: its memory, its state, and their keys for RDMA.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "osc/message/exposure.hpp"
#include "osc/setup/window_memory.hpp"

namespace farside {

class OwnMemory {
 public:
  OwnMemory(Team& team, Flavor flavor, std::unique_ptr<WindowMemory> memory, AddressRange range);

  WindowMemory& memory() const { return *memory_; }
  Exposure& exposure() { return exposure_; }
  StateRegion& state() const { return *state_; }

  // These need the engine's lock, if the window uses messages. Without keys, peers use messages.
  Record describe(uint32_t unit, std::vector<std::byte>& keys);
  void attach(const void* base, int64_t size, const std::function<bool()>& may_repeat);
  void detach(const void* base);
  void drop_registrations() {
    registrations_ = {};
    exposure_.registered.clear();
  }

 private:
  bool add_user_memory(AddressRange memory);
  void require_dynamic() const;

  Team& team_;
  Flavor flavor_;
  std::unique_ptr<WindowMemory> memory_;
  SharedPtr<StateRegion> state_;
  Exposure exposure_;
  std::array<Ref<Registration>, 2> registrations_;
  std::multiset<uint64_t> repeated_;  // The starts of attached regions that lie inside others.
};

}  // namespace farside
