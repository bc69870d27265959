// Memory on an accelerator. The CPU cannot touch it, so it is read and written as another process's is.
#pragma once

#include <cstdint>
#include <map>

#include "osc/message/direct.hpp"

namespace farside {

// It is Open MPI's, so only application threads may call it. Its copies take host memory too.
class Accelerator : public RemoteMemory {
 public:
  virtual bool holds(const std::byte* address) = 0;

  bool read(RemoteAddress base, const Shape& shape, std::byte* packed) final;
  bool write(RemoteAddress base, const Shape& shape, const std::byte* packed) final;
  // Returns false if a copy fails. `lock` is the accumulate lock.
  bool run(const Operation& operation, RemoteAddress base, TargetLocks locks, size_t granularity);

 protected:
  ~Accelerator() = default;
  virtual bool copy(std::byte* to, const std::byte* from, size_t bytes) = 0;
};

// The parts of a window's memory that lie on a device.
class DeviceRanges {
 public:
  // Ranges must not overlap.
  void add(Accelerator& accelerator, AddressRange range);
  void forget(RemoteAddress start) { ends_.erase(start.value()); }

  bool empty() const { return ends_.empty(); }
  bool overlap(AddressRange range) const;
  // Unless empty().
  Accelerator& accelerator() const { return *accelerator_; }

 private:
  Accelerator* accelerator_ = nullptr;
  std::map<uint64_t, uint64_t> ends_;  // By start.
};

}  // namespace farside
