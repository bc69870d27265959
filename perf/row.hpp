// One thing that can be timed, and the helpers that catalogues of them share.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "options.hpp"
#include "result.hpp"

namespace bench {

constexpr std::size_t kKB = 1024;
constexpr std::size_t kMB = 1024 * kKB;

// Collective. May throw NoResult.
using Measure = std::function<Measurement(const Options&)>;

struct Row {
  std::string group;
  std::string name;
  Measure measure;
  // Set in the size sweeps, whose time is per operation.
  std::size_t bytes_per_operation = 0;
  int ranks = 2;
  int threads = 1;
  bool in_sweep = false;

  bool needs_thread_multiple() const { return threads > 1 || group == "multiple"; }
};

template <class Result, class Parameter, class Argument>
Measure with(Result (*measure)(const Options&, Parameter), Argument argument) {
  return [=](const Options& options) { return measure(options, argument); };
}

inline void add_group(std::vector<Row>& rows, const char* group,
                      std::initializer_list<std::pair<const char*, Measure>> members) {
  for (const auto& [name, measure] : members) rows.push_back({group, name, measure});
}

// Rounded down.
inline std::string size_name(std::size_t bytes) {
  if (bytes >= kMB) return std::to_string(bytes / kMB) + "MB";
  if (bytes >= kKB) return std::to_string(bytes / kKB) + "KB";
  return std::to_string(bytes) + "B";
}

}  // namespace bench
