// Lines on standard error, and the topics that osc_farside_trace switches on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/error.hpp"

namespace farside::trace {

enum class Topic : uint8_t { windows, addresses, connect, summary, refs, memory };
constexpr std::array<std::string_view, 6> kTopicNames{"windows", "addresses", "connect", "summary", "refs", "memory"};

inline uint32_t enabled_topics = 0;  // One bit for each Topic; set once, before the first window.

inline bool enabled(Topic topic) { return (enabled_topics >> static_cast<unsigned>(topic) & 1) != 0; }

void set_rank(int rank);

// Prefixes the host and rank. One write for each line keeps threads and ranks from interleaving.
void write_line(std::string_view line);

template <class... Parts>
[[gnu::cold, gnu::noinline]] void line(const Parts&... parts) noexcept {
  attempt([&] { write_line(text(parts...)); });
}

}  // namespace farside::trace
