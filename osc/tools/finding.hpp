// What the strict checks find, and the lines that report it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "osc/tools/caller.hpp"
#include "osc/tools/range_map.hpp"

namespace farside {

// What a call does to the bytes.
enum class Touch : uint8_t { reads, writes, reads_atomically, updates_atomically, completes };

struct Party {
  const Caller* caller;
  int rank;  // In the window.
  Touch touch;
};

struct Finding {
  // Names what is missing.
  enum class Kind : uint8_t {
    flush,
    end_of_epoch,
    fence,
    exposure,
    order,
    local_completion,
    disjoint_buffers,
    untouched_origin,
    untouched_result,
  };

  Kind kind;
  Party first;
  Party second;
  Range bytes;
  int target;  // Whose window memory has the bytes. Negative if they are in a buffer.
};

// A window, as the checks report to it.
class Reporter {
 public:
  virtual void report(const Finding& finding) = 0;
  // There was no room to remember an operation, or to watch its buffers.
  virtual void note_dropped() = 0;

 protected:
  ~Reporter() = default;
};

// The same for every finding of that kind between those two places in the program.
uint64_t place_of(const Finding& finding);
std::vector<std::string> explain(const Finding& finding, const std::string& window);

}  // namespace farside
