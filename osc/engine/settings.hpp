// The MCA parameters, checked.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "btl/registry.hpp"

namespace farside {

// All ranks of a window must agree on these.
struct Settings {
  BtlChoice btl = BtlChoice::automatic;
  bool cpu_atomics = true;
  bool cross_memory = true;
  bool progress_thread = true;
  bool tcp_lanes = true;
  bool strict = false;
  bool profile = false;
  int32_t ranks_per_host = 0;
  int32_t stall_seconds = 0;
  int32_t timeout_seconds = 0;

  bool operator==(const Settings&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Settings& settings);

// These ignore spaces and letter case, and refuse a bad value with the valid ones. `what` names the setting.
size_t parse_choice(std::string_view what, std::string_view value, std::span<const std::string_view> names);
// A comma-separated list, as one bit for each name.
uint32_t parse_list(std::string_view what, std::string_view value, std::span<const std::string_view> names);
bool parse_bool(std::string_view what, std::string_view value);
uint64_t parse_number(std::string_view what, std::string_view value);

}  // namespace farside
