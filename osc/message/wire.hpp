// The one message format. All ranks of a job run the same build, so it has no version and no byte order.
//
//   request = FrameHeader, then any number of: Command [Repeat Block...] [data]
//   reply   = FrameHeader, then fetched data: one stream over all replies, in the order of the commands
//   refusal = FrameHeader Refusal
//
// These have no place in the sequence, so that they pass whatever is parked:
//
//   ping, pong = FrameHeader HealthNote
//   gate       = FrameHeader GateNote
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>

#include "btl/network.hpp"
#include "common/data/reduce.hpp"
#include "osc/state/gate_word.hpp"

namespace farside {

// Unconfirmed bytes that an origin may have on their way to one target and back.
constexpr uint32_t kFlowWindow = 4 * kMiB;
// The most that one command may fetch.
constexpr uint32_t kLargestFetch = 1 * kMiB;
// Shorter data is never sent from where it lies.
constexpr uint32_t kBorrowFrom = 4 * kKiB;

enum class FrameKind : uint8_t { request, request_with_receipt, reply, refusal, ping, pong, gate };

constexpr uint32_t kSequenceMask = (1U << 24) - 1;

struct FrameHeader {
  uint64_t token;
  uint32_t source;
  uint32_t fences;         // A request waits until its target has left this many fences.
  uint32_t mark;           // A request's place in the origin's flow; a reply has that of the last finished. Low bits.
  uint32_t sequence : 24;  // Far more than the flow window lets be under way.
  FrameKind kind : 8;
};

enum class Action : uint8_t {
  // On window memory. The command has the address and length.
  put,  // Data follows.
  get,
  accumulate,        // Operands follow.
  fetch_accumulate,  // Operands follow, unless the op is no_op.
  compare_swap,      // The desired and the expected value follow.
  probe,             // Only checks the range.
  pull,              // A put that the target copies itself. The origin's address follows.
  push,              // A get that the target copies itself. The origin's address follows.
  // On the state region, whose address the command has.
  lock,  // The length is the LockMode, plus kHoldsAnother.
  unlock,
  await_post,
  complete,
  describe,      // The address is in a dynamic window. Fetches the RegionKey of the region there.
  fence_notice,  // The address is a rank, and the length is how many more fence_end commands it will get.
  fence_round,   // The length is an Arrival.
  fence_end,
};

constexpr uint32_t kHoldsAnother = 2;

constexpr bool is_on_memory(Action action) { return action <= Action::push; }
constexpr bool is_atomic(Action action) { return action >= Action::accumulate && action <= Action::compare_swap; }
constexpr bool fetches(Action action) {
  return action == Action::get || action == Action::fetch_accumulate || action == Action::compare_swap;
}
constexpr bool has_operands(Action action, Op op) {
  return action == Action::put || (is_atomic(action) && op != Op::no_op);
}

struct Command {
  static constexpr uint8_t kRepeats = 1;    // A Repeat follows.
  static constexpr uint8_t kContinues = 2;  // Refused if the command before it was.

  Action action;
  Op op = Op::no_op;
  Element element = Element::opaque;
  uint8_t flags = 0;
  uint32_t length = 0;
  uint64_t address = 0;
};

struct Repeat {
  uint32_t count;
  uint32_t blocks;
  int64_t stride;
};

struct RegionKey {
  uint64_t start;
  uint64_t size;  // Zero unless the region is registered.
  uint64_t key_length;
  std::array<std::byte, Registration::kLongestKey> key_bytes;

  Bytes key() const { return Bytes(key_bytes).first(std::min<uint64_t>(key_length, key_bytes.size())); }
};

struct Refusal {
  enum class Reason : uint64_t { out_of_range, malformed, copy_failed, device_failed };

  Reason reason;
  uint64_t address;
  uint64_t bytes;
  uint64_t unfetched;  // How much of the stream of fetched data will not come.
};

// Ranks, or -1.
struct HealthNote {
  int32_t lost = -1;
  int32_t lock_holder = -1;  // Whose lock is in the receiver's way.
};

struct GateNote {
  enum class Kind : uint16_t { enter, granted, leave, recall, recalled };

  Kind kind;
  GateSide side = GateSide::lock_all;
  uint8_t defers = 0;
  uint32_t unused = 0;
  uint64_t request = 0;
};

// Reads a frame without ever leaving it. No item may straddle its two parts.
class FrameReader {
 public:
  explicit FrameReader(Frame frame) : rest_(frame) {}

  bool at_end() const { return rest_.head.empty() && rest_.tail.empty(); }
  Frame rest() const { return rest_; }

  // Null if the frame is too short.
  const std::byte* take(uint64_t bytes) {
    if (rest_.head.empty()) std::swap(rest_.head, rest_.tail);
    if (bytes > rest_.head.size()) return nullptr;
    return std::exchange(rest_.head, rest_.head.subspan(bytes)).data();
  }
  template <class T>
  std::optional<T> read() {
    const std::byte* bytes = take(sizeof(T));
    if (!bytes) return {};
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

 private:
  Frame rest_;
};

}  // namespace farside
