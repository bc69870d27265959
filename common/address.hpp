// Addresses in other processes are a type of their own, so that they cannot be taken for local pointers or offsets.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <ostream>

namespace farside {

// An address as its owner sees it.
class RemoteAddress {
 public:
  constexpr explicit RemoteAddress(uint64_t value) : value_(value) {}
  static RemoteAddress of(const void* own) { return RemoteAddress(reinterpret_cast<uint64_t>(own)); }

  constexpr uint64_t value() const { return value_; }
  // Only the owner may call this.
  std::byte* own_pointer() const { return reinterpret_cast<std::byte*>(value_); }

  constexpr RemoteAddress operator+(int64_t offset) const {
    return RemoteAddress(value_ + static_cast<uint64_t>(offset));
  }
  constexpr bool operator==(const RemoteAddress&) const = default;

 private:
  uint64_t value_;
};

inline std::ostream& operator<<(std::ostream& out, RemoteAddress address) {
  return out << "0x" << std::hex << address.value() << std::dec;
}

struct AddressRange {
  RemoteAddress start;
  uint64_t size;

  constexpr uint64_t offset_of(RemoteAddress address) const { return address.value() - start.value(); }
  constexpr uint64_t end() const { return start.value() + size; }
  constexpr bool contains(AddressRange inner) const {
    const uint64_t offset = offset_of(inner.start);
    return offset <= size && inner.size <= size - offset;
  }
};

// Pointer arithmetic that is also defined for MPI_BOTTOM, which is null.
template <class Byte>
Byte* displace(Byte* base, int64_t offset) {
  return reinterpret_cast<Byte*>(reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset));
}

constexpr uint64_t round_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

constexpr size_t kCacheLine = 64;
constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

}  // namespace farside
