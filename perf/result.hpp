#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "ranks.hpp"

namespace bench {

// Meaningful on the origin only.
struct Measurement {
  // Implicit, as most rows measure only time.
  Measurement(double seconds, std::optional<std::uint64_t> resident_bytes = {})
      : seconds(seconds), resident_bytes(resident_bytes) {}

  double seconds;
  std::optional<std::uint64_t> resident_bytes;
};

// Thrown on all ranks by a row that has no time to report. what() is the word printed in its place.
class NoResult : public std::runtime_error {
 public:
  static NoResult wrong_data() { return NoResult("wrong"); }
  static NoResult window_refused() { return NoResult("refused"); }
  static NoResult not_applicable() { return NoResult("skipped"); }

 private:
  explicit NoResult(const char* word) : std::runtime_error(word) {}
};

// Collective.
inline void require_right_data(bool right_here) {
  if (!on_all_ranks(right_here)) throw NoResult::wrong_data();
}

}  // namespace bench
