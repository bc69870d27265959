#include "osc/tools/timeline.hpp"

#include <algorithm>
#include <bit>
#include <iomanip>

#include "common/error.hpp"

namespace farside {
namespace {

// Of the UTF-8 character at the start. Zero if there is none.
size_t character_length(std::string_view value) {
  const auto lead = static_cast<unsigned char>(value[0]);
  if (lead < 0x80) return 1;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > std::min<size_t>(4, value.size())) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (const char next : value.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<uint32_t, 3> kLeast{0x80, 0x800, 0x10000};
  return code >= kLeast[length - 2] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? length : 0;
}

std::string microseconds(int64_t nanoseconds) {
  return text(std::fixed, std::setprecision(3), static_cast<double>(nanoseconds) / 1000);
}

}  // namespace

std::string json_string(std::string_view value) {
  std::string quoted = "\"";
  while (!value.empty()) {
    const size_t length = character_length(value);
    if (length == 0) {
      quoted += '?';
    } else if (length == 1 && (value[0] < ' ' || value[0] == '"' || value[0] == '\\')) {
      quoted += text("\\u", std::hex, std::setfill('0'), std::setw(4), static_cast<int>(value[0]));
    } else {
      quoted += value.substr(0, length);
    }
    value.remove_prefix(std::max<size_t>(length, 1));
  }
  return quoted + '"';
}

void Timeline::add(Event event) {
  // A wait may be told in parts.
  if (Event* last = events_.empty() ? nullptr : &events_.back();
      last && last->start + last->length == event.start && last->thread == event.thread && last->peer == event.peer) {
    last->length += event.length;
    return;
  }
  if (event.length < shortest_) return;
  events_.push_back(std::move(event));
  if (events_.size() < most_events_) return;
  while (events_.size() > most_events_ / 2) {
    shortest_ = std::max<uint64_t>(2 * shortest_, 1000);
    std::erase_if(events_, [&](const Event& kept) { return kept.length < shortest_; });
  }
}

std::string Timeline::json(int rank, int64_t shift) const {
  std::string json = text(R"({"name":"process_name","ph":"M","pid":)", rank, R"(,"args":{"name":"rank )", rank,
                          shortest_ > 0 ? text(", waits of at least ", shortest_ / 1000, " us") : "", "\"}}");
  for (const Event& event : events_) {
    json += text(",\n", R"({"name":")", kCallKindNames[static_cast<size_t>(event.call)],
                 event.is_for_lock && event.call != CallKind::lock ? " (lock)" : "", R"(","ph":"X","pid":)", rank,
                 R"(,"tid":)", event.thread, R"(,"ts":)", microseconds(static_cast<int64_t>(event.start) + shift),
                 R"(,"dur":)", microseconds(static_cast<int64_t>(event.length)), R"(,"args":{"window":)",
                 json_string(*event.window), event.peer >= 0 ? text(R"(,"peer":)", event.peer) : "", "}}");
  }
  return json;
}

}  // namespace farside
