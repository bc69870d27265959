// Operations on a neighbour's private memory, by the kernel's cross-memory calls. Both return false if it refuses.
#pragma once

#include "osc/epoch/completion.hpp"
#include "osc/message/direct.hpp"

namespace farside {

inline bool copy_across(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation, size_t granularity) {
  RemoteMemory& memory = *peer.channel->endpoint().memory();
  guard.release();
  const bool is_done = is_atomic(operation.action)
                           ? accumulate_remote(operation, memory, base, {&peer.state->accumulate_locks}, granularity)
                           : copy_remote(operation, memory, base);
  guard.acquire();
  return is_done;
}

// Lets the target copy the second half of a long run while this rank copies the first, unless it is busy with its own.
inline bool split_copy(Guard& guard, Completion& completion, Peer& peer, RemoteAddress base,
                       const Operation& operation) {
  if (!operation.is_contiguous() || !peer.channel->endpoint().begin_long_copy()) return false;
  const bool puts = operation.action == Action::put;
  std::byte* local = puts ? operation.origin.start() : operation.result.start();
  const RemoteAddress remote = base + operation.target.bounds().lower;
  const Shape ours = Shape::run(0, operation.bytes / 2);

  // A frame for each part, since the target holds its engine's lock for a whole frame.
  Outbox& outbox = peer.channel->outbox();
  for (uint64_t at = ours.length; at < operation.bytes; at += kLargestFetch) {
    const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(operation.bytes - at, kLargestFetch));
    completion.outbox_for(guard, peer)
        .delegate(puts ? Action::pull : Action::push, remote + static_cast<int64_t>(at), local + at, bytes);
    if (at + bytes < operation.bytes) outbox.ship();
  }
  const uint64_t mark = outbox.flush();
  RemoteMemory& memory = *peer.channel->endpoint().memory();
  guard.release();
  const bool copied = puts ? memory.write(remote, ours, local) : memory.read(remote, ours, local);
  guard.acquire();
  completion.await_mark(guard, peer, mark);
  return copied && !outbox.has_failed_delegation();
}

}  // namespace farside
