// The info keys of a window.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>

#include "osc/message/direct.hpp"

namespace farside {

class Hints {
 public:
  struct Key {
    const char* name;
    const char* initial;
  };
  static const std::array<Key, 8> kKeys;

  // Throws on a bad value.
  void set(std::string_view key, std::string_view value);

  size_t bytes_per_lock() const {
    return granularity == 0 ? kDefaultGranularity : std::max(granularity, kLeastGranularity);
  }

  std::bitset<std::tuple_size_v<decltype(kKeys)>> given;  // When the window was created.
  bool no_locks = false;
  bool noncontiguous = false;
  size_t granularity = 0;
  size_t alignment = 0;
};

}  // namespace farside
