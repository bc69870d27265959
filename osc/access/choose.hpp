// The way of one operation. Pure, and the only place that decides it.
#pragma once

#include <algorithm>

#include "osc/epoch/peer.hpp"

namespace farside {

enum class Way : uint8_t { mapped, own_device, copy_across, split_copy, rdma, message };

struct Work {
  Action action;
  uint64_t bytes;
  uint64_t target_blocks = 1;
  uint64_t local_blocks = 1;
  bool has_request = false;
};

// How things stand with the target.
struct Moment {
  bool is_away = false;
  bool holds_up_others = false;  // This rank has a lock that others may want, and the target must wait for a core.
  bool has_device_memory = false;
  bool can_help = true;         // It would take its share of a long copy.
  bool outbox_is_idle = true;   // All earlier messages have taken effect.
  bool admits_silently = true;  // Its epoch can be checked without a message.
  uint32_t direct_calls = 0;
};

constexpr Way choose_on_host(Reach reach, Work work, Moment now, const Thresholds::Shm& limits) {
  const bool is_slow = (now.is_away || now.holds_up_others) && now.direct_calls < limits.few_calls;
  const uint64_t block = work.bytes / work.target_blocks;
  const bool pays = is_slow ? block >= limits.long_block_if_away || work.target_blocks <= limits.few_blocks
                            : block >= limits.long_block;
  if (!pays || now.has_device_memory) return Way::message;
  // An accumulate needs the target's lock, and must not overtake those that went as messages.
  if (is_atomic(work.action))
    return is_slow && reach.shares_state && now.outbox_is_idle ? Way::copy_across : Way::message;
  // The call then returns at once, and the copies of several requests overlap.
  if (work.has_request && now.can_help && !is_slow) return Way::message;
  const bool is_one_run = work.target_blocks == 1 && work.local_blocks == 1;
  return is_one_run && now.can_help && !now.is_away && !is_slow ? Way::split_copy : Way::copy_across;
}

// Atomics never go by RDMA: a NIC's are not atomic against the executor's loops, nor does it have most ops.
constexpr Way choose_between_hosts(Place place, Work work, Moment now, const Thresholds::Rdma& limits) {
  const uint64_t blocks = std::max(work.target_blocks, work.local_blocks);
  const bool is_long = work.bytes / blocks >= limits.long_block;
  const bool pays = place == Place::unchecked
                        ? is_long && work.bytes >= limits.long_dynamic
                        : is_long || (blocks == 1 && now.admits_silently && now.direct_calls < limits.few_calls);
  return pays && !is_atomic(work.action) ? Way::rdma : Way::message;
}

// `work` and `moment` are functions, since counting blocks and reading a neighbour's flags cost more than a batched
// put. `joins_batch`: the operation is small, and a batch for the target is gathering.
template <class GetWork, class GetMoment>
constexpr Way choose(Reach reach, Place place, bool joins_batch, GetWork work, GetMoment moment,
                     const Thresholds& limits) {
  if (place == Place::mapped) return Way::mapped;
  if (place == Place::own_device) return Way::own_device;
  if (reach.has_rdma) return choose_between_hosts(place, work(), moment(), limits.rdma);
  if (!reach.copies_across || joins_batch || place == Place::unchecked) return Way::message;
  return choose_on_host(reach, work(), moment(), limits.shm);
}

}  // namespace farside
