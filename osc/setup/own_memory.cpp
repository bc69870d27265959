#include "osc/setup/own_memory.hpp"

#include "osc/message/thresholds.hpp"

namespace farside {

OwnMemory::OwnMemory(Team& team, Flavor flavor, std::unique_ptr<WindowMemory> memory, AddressRange range)
    : team_(team),
      flavor_(flavor),
      memory_(std::move(memory)),
      state_(make_in_shared_memory<StateRegion>("state", team.sharers().size() * sizeof(Pairing))),
      exposure_{*state_, range, flavor == Flavor::dynamic, static_cast<uint32_t>(team.size())} {}

Record OwnMemory::describe(uint32_t unit, std::vector<std::byte>& keys) {
  const AddressRange range = exposure_.memory;
  Record record{.state = RemoteAddress::of(state_.get()),
                .memory = range,
                .unit = unit,
                .shareable = memory_->is_shareable(range),
                .on_device = flavor_ == Flavor::create && add_user_memory(range)};
  NetworkBtl* btl = team_.network().accelerated_btl();
  if (!btl || flavor_ == Flavor::allocate_shared || record.on_device) return record;
  Transports& transports = team_.engine().transports();
  const Ref<Registration> state = transports.try_expose(*btl, {record.state, sizeof(StateRegion)});
  const Ref<Registration> memory = state && range.size > 0 ? transports.try_expose(*btl, range) : Ref<Registration>();
  if (!state || (!memory && range.size > 0)) return record;
  registrations_ = {state, memory};

  keys.assign(state->key().begin(), state->key().end());
  record.state_key_length = static_cast<uint8_t>(keys.size());
  if (memory) keys.insert(keys.end(), memory->key().begin(), memory->key().end());
  record.memory_key_length = static_cast<uint8_t>(keys.size() - record.state_key_length);
  return record;
}

// Returns whether it is on a device.
bool OwnMemory::add_user_memory(AddressRange memory) {
  Accelerator* accelerator = ompi::accelerator();
  const bool on_device = accelerator && memory.size > 0 && accelerator->holds(memory.start.own_pointer());
  // First, since a neighbour may find a region as soon as it is attached.
  if (on_device) state_->has_device_memory.store(true, std::memory_order_release);
  if (exposure_.dynamic) exposure_.regions.attach(memory);
  if (on_device) exposure_.on_device.add(*accelerator, memory);
  return on_device;
}

void OwnMemory::require_dynamic() const {
  if (!exposure_.dynamic) fail(Fault::flavor, "only a dynamic window has attached regions");
}

void OwnMemory::attach(const void* base, int64_t size, const std::function<bool()>& may_repeat) {
  require_dynamic();
  if (size < 0) fail(Fault::size, "cannot attach ", size, " bytes");
  const AddressRange region{RemoteAddress::of(base), static_cast<uint64_t>(size)};
  if (size > 0 && exposure_.regions.find(region) && may_repeat()) return void(repeated_.insert(region.start.value()));
  if (add_user_memory(region) || !registrations_[0] ||
      region.size < std::max<uint64_t>(thresholds.rdma.long_dynamic, 1))
    return;
  if (Ref<Registration> registration =
          team_.engine().transports().try_expose(*team_.network().accelerated_btl(), region))
    exposure_.registered.emplace(region.start.value(), RegisteredRegion{region.size, std::move(registration)});
}

void OwnMemory::detach(const void* base) {
  require_dynamic();
  const RemoteAddress start = RemoteAddress::of(base);
  if (repeated_.extract(start.value()) || !exposure_.regions.detach(start)) return;
  exposure_.on_device.forget(start);
  exposure_.registered.erase(start.value());
}

}  // namespace farside
