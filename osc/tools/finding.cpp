#include "osc/tools/finding.hpp"

#include <array>

#include "common/address.hpp"
#include "common/error.hpp"

namespace farside {
namespace {

struct Wording {
  const char* problem;
  const char* missing;
};

constexpr std::array<Wording, 9> kWordings{{
    {"conflicting operations", "MPI_Win_flush or MPI_Win_unlock between the two"},
    {"conflicting operations", "MPI_Win_fence or MPI_Win_complete between the two"},
    {"conflicting operations", "MPI_Win_fence between the two"},
    {"conflicting operations", "MPI_Win_wait and MPI_Win_post at the target between the two"},
    {"conflicting operations", "an exclusive lock, or a flush and then a barrier or message between the two"},
    {"overlapping buffers", "MPI_Win_flush_local, MPI_Wait or the end of the epoch between the two"},
    {"overlapping buffers", "a result buffer that is apart from the origin buffer"},
    {"an origin buffer is changed or freed too early", "local completion before the buffer is changed or freed"},
    {"a result buffer is changed or freed too early", "local completion before the buffer is changed or freed"},
}};
static_assert(kWordings.size() == static_cast<size_t>(Finding::Kind::untouched_result) + 1);

std::string line_for(const Party& party) {
  constexpr std::array kTouches{"reads them", "writes them", "reads them atomically", "updates them atomically",
                                "completes that"};
  return text("  rank ", party.rank, " ", kTouches[static_cast<size_t>(party.touch)], ": ", describe(*party.caller));
}

bool is_atomic(const Party& party) {
  return party.touch == Touch::reads_atomically || party.touch == Touch::updates_atomically;
}

}  // namespace

uint64_t place_of(const Finding& finding) {
  const auto& [a, b] = std::minmax(*finding.first.caller, *finding.second.caller);
  // Any number of calls may complete an operation.
  const bool has_one_place = finding.second.touch == Touch::completes;
  const auto name = [](const Caller& caller) { return text(caller.call, caller.file, caller.offset, " "); };
  return std::hash<std::string>()(
      text(static_cast<int>(finding.kind), has_one_place ? name(*finding.first.caller) : name(a) + name(b)));
}

std::vector<std::string> explain(const Finding& finding, const std::string& window) {
  const Wording& wording = kWordings[static_cast<size_t>(finding.kind)];
  const auto [lower, upper] = finding.bytes;
  const std::string bytes = finding.target >= 0
                                ? text("bytes ", lower, " to ", upper, " of rank ", finding.target)
                                : text("bytes ", RemoteAddress(lower), " to ", RemoteAddress(upper), " of the origin");
  const bool are_atomic = is_atomic(finding.first) && is_atomic(finding.second);
  return {
      text(wording.problem, " in ", window, ", on ", bytes), line_for(finding.first), line_for(finding.second),
      text("  missing: ", are_atomic ? "the same predefined type and alignment in both, or " : "", wording.missing)};
}

}  // namespace farside
