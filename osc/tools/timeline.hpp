// One process's waits, as events of a Chrome trace file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "osc/tools/profile.hpp"

namespace farside {

class Timeline {
 public:
  // Times are in nanoseconds.
  struct Event {
    std::shared_ptr<const std::string> window;  // Its title, which the program may set later.
    uint64_t start;
    uint64_t length;
    int thread;
    int peer;  // Negative if there is none.
    CallKind call;
    bool is_for_lock;
  };

  // When it is full, it keeps the longer waits.
  explicit Timeline(size_t most_events) : most_events_(most_events) {}

  void add(Event event);
  // Objects with commas between them, to go in the file's array. `shift` is added to each start.
  std::string json(int rank, int64_t shift) const;

 private:
  size_t most_events_;
  uint64_t shortest_ = 0;
  std::vector<Event> events_;
};

// With its quotes. Bytes that are not UTF-8 become question marks.
std::string json_string(std::string_view value);

}  // namespace farside
