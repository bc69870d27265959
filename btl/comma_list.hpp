// The lists in which Open MPI and UCX name devices and transports.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace farside {

// Without the empty ones.
inline std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    if (!item.empty()) items.emplace_back(item);
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return items;
}

inline bool lists(std::string_view list, std::string_view item) { return std::ranges::count(items_of(list), item) > 0; }

}  // namespace farside
