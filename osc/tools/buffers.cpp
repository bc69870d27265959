#include "osc/tools/buffers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "osc/tools/marks.hpp"

namespace farside {
namespace {

std::byte* start_of(Range range) { return RemoteAddress(range.lower).own_pointer(); }

// Calls visit(piece, pattern), with the pattern in step with the addresses.
template <class Visit>
void in_pieces(Range range, Visit visit) {
  constexpr uint64_t kPiece = 4 * kKiB;
  static const auto pattern = [] {
    std::array<uint16_t, kPiece / 2 + 1> words;
    words.fill(Buffers::kPattern);
    return words;
  }();
  for (uint64_t lower = range.lower; lower < range.upper; lower += kPiece)
    visit(Range{lower, std::min(lower + kPiece, range.upper)},
          reinterpret_cast<const std::byte*>(pattern.data()) + lower % 2);
}

// free() unmaps only long blocks.
bool is_unmapped(const Buffers::Watched& buffer) {
  if (buffer.copy.size() < 16 * kKiB) return false;
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  unsigned char is_resident = 0;
  return mincore(RemoteAddress((buffer.ranges.back().upper - 1) / page * page).own_pointer(), 1, &is_resident) != 0 &&
         errno == ENOMEM;
}

std::optional<Range> find_change(const Buffers::Watched& buffer) {
  std::optional<Range> change;
  const auto compare = [&](Range range, const std::byte* expected) {
    if (!change) change = find_change(range, expected);
  };
  const std::byte* packed = buffer.copy.data();
  for (const Range range : buffer.ranges) {
    buffer.is_result() ? in_pieces(range, compare) : compare(range, packed);
    packed += range.size();
  }
  return change;
}

std::optional<Range> find_overlap(const Buffers::Watched& a, const Buffers::Watched& b) {
  RangeMap<bool> map;
  for (const Range range : a.ranges) map.assign(range, true);
  std::optional<Range> overlap;
  for (const Range range : b.ranges) map.visit(range, [&](Range common, bool) { overlap = common; });
  return overlap;
}

}  // namespace

Buffers::Loan Buffers::borrow(Reporter& window, Operation& operation, const Caller& caller, int rank) {
  const uint64_t blocks = operation.origin.layout.total_blocks() + operation.result.layout.total_blocks();
  if (std::cmp_greater(operation.bytes + blocks * kCostOfRange, room_)) {
    window.note_dropped();
    return {};
  }
  Loan loan;
  const auto add = [&](const Buffer& buffer, Touch touch) {
    const uint64_t base = RemoteAddress::of(buffer.base).value();
    loan.push_back({ranges_of(base, buffer.layout, operation.bytes), {}, {&caller, rank, touch}});
  };
  if (operation.reads_origin()) add(operation.origin, Touch::reads);
  if (operation.writes_result()) add(operation.result, Touch::writes);
  if (const std::optional<Range> both = loan.size() == 2 ? find_overlap(loan.front(), loan.back()) : std::nullopt) {
    window.report({Finding::Kind::disjoint_buffers, loan.front().party, loan.back().party, *both, -1});
    return {};
  }
  // MPI lets the value to compare with lie in the result buffer.
  if (operation.expected) {
    add(packed_buffer(operation.expected, operation.bytes), Touch::reads);
    if (find_overlap(loan.back(), *std::next(loan.begin()))) loan.pop_back();
  }

  // A result starts as a copy too, so that an operation that fails leaves it as it was.
  for (Watched& buffer : loan) {
    buffer.copy.reserve(operation.bytes);
    for (const Range range : buffer.ranges) {
      results_.visit(range, [](Range common, Watched*) { allow_access(common); });  // watch() reports these.
      buffer.copy.insert(buffer.copy.end(), start_of(range), start_of(range) + range.size());
    }
    if (buffer.is_result()) operation.result = packed_buffer(buffer.copy.data(), operation.bytes);
  }
  return loan;
}

void Buffers::watch(Reporter& window, int target, uint64_t serial, uint64_t call, Loan& loan) {
  if (loan.empty()) return;
  for (Watched& buffer : loans_[&window][{target, serial}] = std::move(loan)) {
    room_ -= static_cast<int64_t>(buffer.cost());
    buffer.call = call;
    check_overlaps(window, buffer);
    for (const Range range : buffer.ranges) {
      map_for(buffer).assign(range, &buffer);
      if (!buffer.is_result()) continue;
      in_pieces(range,
                [](Range piece, const std::byte* pattern) { std::memcpy(start_of(piece), pattern, piece.size()); });
    }
    if (buffer.is_result()) std::ranges::for_each(buffer.ranges, forbid_access);
  }
}

void Buffers::check_overlaps(Reporter& window, Watched& buffer) {
  const auto note = [&](Range common, Watched* earlier) {
    const bool is_new = !buffer.is_shared;
    buffer.is_shared = earlier->is_shared = true;
    if (is_new && earlier->call != buffer.call)
      window.report({Finding::Kind::local_completion, earlier->party, buffer.party, common, -1});
  };
  for (const Range range : buffer.ranges) {
    results_.visit(range, note);
    if (buffer.is_result()) origins_.visit(range, note);
  }
}

void Buffers::complete(Reporter& window, const Selection& selection, const char* call) {
  const auto loans = loans_.find(&window);
  if (loans == loans_.end()) return;
  take(loans->second, selection, [&](int, Loan& loan) {
    for (Watched& buffer : loan) give_back(window, buffer, call);
  });
  if (loans->second.empty()) loans_.erase(loans);
}

void Buffers::give_back(Reporter& window, Watched& buffer, const char* call) {
  room_ += static_cast<int64_t>(buffer.cost());
  for (const Range range : buffer.ranges) map_for(buffer).erase_if(range, [&](Watched* by) { return by == &buffer; });
  if (buffer.is_result()) std::ranges::for_each(buffer.ranges, allow_access);

  const bool is_gone = is_unmapped(buffer);
  if (const std::optional<Range> change = is_gone ? buffer.ranges.back() : find_change(buffer);
      change && !buffer.is_shared) {
    window.report({buffer.is_result() ? Finding::Kind::untouched_result : Finding::Kind::untouched_origin,
                   buffer.party,
                   {&caller_of(call), buffer.party.rank, Touch::completes},
                   *change,
                   -1});
  }
  if (is_gone || !buffer.is_result()) return;
  const std::byte* packed = buffer.copy.data();
  for (const Range range : buffer.ranges)
    std::memcpy(start_of(range), std::exchange(packed, packed + range.size()), range.size());
}

}  // namespace farside
