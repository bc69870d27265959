// Ranges of bytes, and a map that keeps the latest value for each byte.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "common/data/layout.hpp"

namespace farside {

// [lower, upper), and never empty.
struct Range {
  uint64_t lower;
  uint64_t upper;

  uint64_t size() const { return upper - lower; }
  bool operator==(const Range&) const = default;
};

inline Range common_part(Range a, Range b) { return {std::max(a.lower, b.lower), std::min(a.upper, b.upper)}; }

// The first `bytes` of a layout, in the order of the packed data.
inline std::vector<Range> ranges_of(uint64_t base, const Layout& layout, uint64_t bytes) {
  std::vector<Range> ranges;
  Cursor(layout).walk(bytes, [&](const Shape& shape) {
    for_each_block(shape, [&](int64_t offset, uint64_t length) {
      const uint64_t lower = base + static_cast<uint64_t>(offset);
      if (!ranges.empty() && ranges.back().upper == lower) {
        ranges.back().upper += length;
      } else if (length > 0) {
        ranges.push_back({lower, lower + length});
      }
    });
  });
  return ranges;
}

template <class Value>
class RangeMap {
 public:
  size_t size() const { return parts_.size(); }

  void assign(Range range, const Value& value) {
    auto part = parts_.upper_bound(range.lower);
    if (part != parts_.end() && part->second.lower < range.lower) {
      parts_.emplace_hint(part, range.lower, part->second);
      part->second.lower = range.lower;
    }
    while (part != parts_.end() && part->first < range.upper) part = parts_.erase(part);
    if (part != parts_.end() && part->first > range.upper)
      part->second.lower = std::max(part->second.lower, range.upper);
    parts_.insert_or_assign(part, range.upper, Part{range.lower, value});
  }

  // Calls visit(common range, value) for all that overlap the range.
  template <class Visit>
  void visit(Range range, Visit visit) const {
    for (auto part = parts_.upper_bound(range.lower); part != parts_.end() && part->second.lower < range.upper; ++part)
      visit(common_part(range, {part->second.lower, part->first}), part->second.value);
  }

  // Of those that overlap the range, removes the whole of each whose value fits.
  template <class Fits>
  void erase_if(Range range, Fits fits) {
    for (auto part = parts_.upper_bound(range.lower); part != parts_.end() && part->second.lower < range.upper;)
      part = fits(part->second.value) ? parts_.erase(part) : std::next(part);
  }

 private:
  struct Part {
    uint64_t lower;
    Value value;
  };

  std::map<uint64_t, Part> parts_;  // By upper end.
};

constexpr Range kAllBytes{0, UINT64_MAX};

}  // namespace farside
