#include "osc/tools/profile.hpp"

#include <algorithm>
#include <iomanip>
#include <numeric>

#include "common/error.hpp"
#include "osc/engine/counters.hpp"
#include "osc/tools/packing.hpp"

namespace farside {
namespace {

constexpr size_t kMostRows = 20;
constexpr size_t kMostPeers = 3;

std::string seconds(uint64_t nanoseconds) {
  return text(std::fixed, std::setprecision(3), static_cast<double>(nanoseconds) / 1e9);
}

// The longest, without those that would print as zero.
std::string list(std::vector<std::pair<uint64_t, std::string>> times, size_t most) {
  std::ranges::sort(times, std::greater());
  times.resize(std::min(times.size(), most));
  std::string line;
  for (const auto& [time, name] : times) {
    if (seconds(time) != seconds(0)) line += text(line.empty() ? "" : ", ", name, " ", seconds(time));
  }
  return line;
}

// `noticeable` is the shortest wait that is worth a change.
std::vector<std::string> hints_for(const Usage& usage, uint64_t noticeable) {
  std::vector<std::string> hints;
  const auto is_most = [&](uint64_t time) { return time > noticeable && 2 * time > usage.waited(); };
  const auto in = [&](CallKind call) { return usage.in_call[static_cast<size_t>(call)]; };
  if (is_most(usage.for_locks))
    hints.emplace_back("locks are contended; hold them for less time, or use shared locks with atomics");
  if (is_most(in(CallKind::fence) + in(CallKind::start) + in(CallKind::complete) + in(CallKind::wait)))
    hints.emplace_back("ranks wait for others to reach the epoch's end; balance the work, or use passive epochs");
  if (is_most(in(CallKind::create) + in(CallKind::free)))
    hints.emplace_back(
        "making and freeing a window wait for all its ranks; balance the work before them, or keep windows");
  if (const char* hint = hint_for(usage.counts[Usage::private_operations], 0, true)) hints.emplace_back(hint);
  if (const char* hint = hint_for(usage.counts[Usage::operations], usage.counts[Usage::round_trips], false))
    hints.emplace_back(hint);
  return hints;
}

template <class... Cells>
std::string row(const std::string& title, const Cells&... cells) {
  return (text(std::setw(13), cells) + ...) + "  " + title;
}

void add_rows(std::vector<std::string>& lines, const std::string& title, const Usage& usage, uint64_t noticeable) {
  const auto& counts = usage.counts;
  lines.push_back(row(title, seconds(usage.waited()), counts[Usage::operations], counts[Usage::bytes],
                      counts[Usage::round_trips], counts[Usage::lock_waits]));
  const auto add_detail = [&](const char* label, const std::string& detail) {
    if (!detail.empty()) lines.push_back(text(std::setw(13), label, "  ", detail));
  };
  std::vector<std::pair<uint64_t, std::string>> calls;
  std::vector<std::pair<uint64_t, std::string>> peers;
  for (size_t i = 0; i < kCallKindNames.size(); ++i) calls.emplace_back(usage.in_call[i], kCallKindNames[i]);
  for (const auto& [rank, time] : usage.for_rank) peers.emplace_back(time, text("rank ", rank, ":"));
  add_detail("in", list(calls, calls.size()));
  add_detail("for", list(peers, kMostPeers));
  for (const std::string& hint : hints_for(usage, noticeable)) add_detail("hint", hint);
}

}  // namespace

void Usage::add(const Usage& more) {
  std::ranges::transform(counts, more.counts, counts.begin(), std::plus());
  std::ranges::transform(in_call, more.in_call, in_call.begin(), std::plus());
  for_locks += more.for_locks;
  for (const auto& [rank, time] : more.for_rank) for_rank[rank] += time;
}

uint64_t Usage::waited() const { return std::accumulate(in_call.begin(), in_call.end(), uint64_t{0}); }

std::string Profile::message() const {
  std::string message;
  for (const auto& [key, usage] : rows_) {
    pack(message, key.first);
    pack(message, key.second);
    pack(message, usage.counts);
    pack(message, usage.in_call);
    pack(message, usage.for_locks);
    pack(message, usage.for_rank.size());
    for (const auto& [rank, time] : usage.for_rank) pack(message, rank), pack(message, time);
  }
  return message;
}

void Profile::add(std::string_view message) {
  while (!message.empty()) {
    const auto title = unpack<std::string>(message);
    const auto maker = unpack<Caller>(message);
    Usage usage{unpack<decltype(Usage::counts)>(message),
                unpack<decltype(Usage::in_call)>(message),
                unpack<uint64_t>(message),
                {}};
    for (auto peers = unpack<size_t>(message); peers > 0; --peers) {
      const int rank = unpack<int>(message);
      usage.for_rank[rank] = unpack<uint64_t>(message);
    }
    add(title, maker, usage);
  }
}

std::vector<std::string> Profile::table(int ranks, std::chrono::duration<double> elapsed) const {
  std::vector<const decltype(rows_)::value_type*> sorted;
  sorted.reserve(rows_.size());
  for (const auto& entry : rows_) sorted.push_back(&entry);
  std::ranges::stable_sort(sorted, std::greater(), [](const auto* entry) { return entry->second.waited(); });

  const auto noticeable = static_cast<uint64_t>(elapsed.count() * 1e9 * ranks / 20);
  std::vector<std::string> lines{text("profile of ", ranks, ranks == 1 ? " rank" : " ranks", " over ", std::fixed,
                                      std::setprecision(3), elapsed.count(), " s, summed over the ranks"),
                                 row("window", "s waited", "operations", "bytes", "round trips", "lock waits")};
  Usage rest;
  for (size_t i = 0; i < sorted.size(); ++i) {
    const auto& [key, usage] = *sorted[i];
    if (i >= kMostRows) {
      rest.add(usage);
      continue;
    }
    const uint64_t windows = usage.counts[Usage::windows];
    add_rows(lines, text(key.first, windows > 1 ? text(" (", windows, " times)") : "", ", ", describe(key.second)),
             usage, noticeable);
  }
  if (sorted.size() > kMostRows) add_rows(lines, text(rest.counts[Usage::windows], " other windows"), rest, noticeable);
  return lines;
}

}  // namespace farside
