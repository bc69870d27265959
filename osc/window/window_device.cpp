// Window memory on a device. Peers reach it by messages, which the executor runs; the owner copies it on the spot.
#include "osc/window/window.hpp"

namespace farside {

// Makes the memory part of the window, and returns whether it is on a device.
bool Window::add_user_memory(AddressRange memory) {
  Accelerator* accelerator = ompi::accelerator();
  const bool on_device = accelerator && memory.size > 0 && accelerator->holds(memory.start.own_pointer());
  // First, since a neighbour may find a region as soon as it is attached.
  if (on_device) state_->has_device_memory.store(true, std::memory_order_release);
  if (policy_.flavor == Flavor::dynamic) exposure_->regions.attach(memory);
  if (on_device) exposure_->on_device.add(*accelerator, memory);
  return on_device;
}

// Like perform(), it returns whether the request completes later.
bool Window::perform_on_own_device(Guard& guard, Peer& self, RemoteAddress base, const Operation& operation) {
  admit(guard, self);
  const size_t granularity = granularity_;
  guard.release();
  if (!ompi::accelerator()->run(operation, base, state_->accumulate_lock, granularity))
    fail(Fault::other, "the accelerator cannot copy the window's memory at ", base);
  return false;
}

}  // namespace farside
