// Passing descriptors over Unix sockets. Neither call waits.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "common/system.hpp"

namespace farside {

// The kernel's limit for one message.
constexpr size_t kMostDescriptors = 253;

// Both return false, with errno set, unless the whole message went through.
bool send_descriptors(const File& socket, std::span<const std::byte> data, std::span<const int> descriptors);
bool receive_descriptors(const File& socket, std::span<std::byte> data, std::vector<File>& descriptors, int flags);

}  // namespace farside
