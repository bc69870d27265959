#include "osc/engine/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/error.hpp"

namespace farside {
namespace {

std::string tidy(std::string_view value) {
  const size_t first = std::min(value.find_first_not_of(" \t"), value.size());
  std::string word(value.substr(first, value.find_last_not_of(" \t") + 1 - first));
  std::transform(word.begin(), word.end(), word.begin(), [](unsigned char c) { return std::tolower(c); });
  return word;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Settings& settings) {
  return out << "btl=" << name_of(settings.btl) << " cpu_atomics=" << settings.cpu_atomics
             << " cross_memory=" << settings.cross_memory << " progress_thread=" << settings.progress_thread
             << " tcp_lanes=" << settings.tcp_lanes << " ranks_per_host=" << settings.ranks_per_host
             << " stall_seconds=" << settings.stall_seconds << " timeout_seconds=" << settings.timeout_seconds
             << " strict=" << settings.strict << " profile=" << settings.profile;
}

size_t parse_choice(std::string_view what, std::string_view value, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), tidy(value));
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  std::string valid;
  for (const std::string_view name : names) valid += text(valid.empty() ? "" : ", ", name);
  fail(Fault::argument, what, " cannot be \"", value, "\"; the valid values are ", valid);
}

uint32_t parse_list(std::string_view what, std::string_view value, std::span<const std::string_view> names) {
  uint32_t bits = 0;
  while (!value.empty()) {
    const std::string_view item = value.substr(0, value.find(','));
    if (!tidy(item).empty()) bits |= 1U << parse_choice(what, item, names);
    value.remove_prefix(std::min(item.size() + 1, value.size()));
  }
  return bits;
}

bool parse_bool(std::string_view what, std::string_view value) {
  constexpr std::array<std::string_view, 6> kNames{"false", "true", "no", "yes", "0", "1"};
  return parse_choice(what, value, kNames) % 2 == 1;
}

uint64_t parse_number(std::string_view what, std::string_view value) {
  const std::string word = tidy(value);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc() || end != word.data() + word.size()) {
    fail(Fault::argument, what, " cannot be \"", value, "\"; it takes a whole number");
  }
  return number;
}

}  // namespace farside
