#include "osc/message/device.hpp"

#include "common/error.hpp"

namespace farside {

bool Accelerator::read(RemoteAddress base, const Shape& shape, std::byte* packed) {
  bool copied = true;
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
    copied = copied && copy(packed, (base + offset).own_pointer(), length);
    packed += length;
  });
  return copied;
}

bool Accelerator::write(RemoteAddress base, const Shape& shape, const std::byte* packed) {
  bool copied = true;
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
    copied = copied && copy((base + offset).own_pointer(), packed, length);
    packed += length;
  });
  return copied;
}

bool Accelerator::run(const Operation& operation, RemoteAddress base, TargetLocks locks, size_t granularity) {
  if (!is_atomic(operation.action)) return copy_remote(operation, *this, base);
  try {
    return accumulate_remote(operation, *this, base, locks, granularity);
  } catch (const Error&) {
    return false;  // It failed halfway.
  }
}

void DeviceRanges::add(Accelerator& accelerator, AddressRange range) {
  accelerator_ = &accelerator;
  ends_.emplace(range.start.value(), range.end());
}

bool DeviceRanges::overlap(AddressRange range) const {
  const auto after = ends_.lower_bound(range.end());
  return after != ends_.begin() && std::prev(after)->second > range.start.value();
}

}  // namespace farside
