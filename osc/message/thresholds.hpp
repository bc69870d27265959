// Where one way of moving data begins to beat another, for each transport. osc_farside_tune overrides them.
#pragma once

#include <cstdint>

#include "common/address.hpp"

namespace farside {

struct Thresholds {
  struct Shm {
    // From this block length, cross-memory calls are quicker than the ring, whose two copies overlap.
    uint64_t long_block = 96 * kKiB;
    // For a target that is away: they are quicker than waking it for blocks this long, or this few.
    uint64_t long_block_if_away = 16 * kKiB;
    uint64_t few_blocks = 32;
    // After so many without a flush, a batch is quicker even so.
    uint64_t few_calls = 8;
  } shm;
  struct Rdma {
    // From this block length, RDMA beats the copies of a message, whatever it has to wait for first.
    uint64_t long_block = 8 * kKiB;
    // On a dynamic window it takes a round trip for the key, which pays from this size.
    uint64_t long_dynamic = 64 * kKiB;
    // After so many short transfers without a flush, a batch is cheaper.
    uint64_t few_calls = 4;
  } rdma;
  struct Messages {
    // Long data leaves in multiples of this, and packed data in such parts, which are unpacked while the next is
    // packed. With its head, it nearly fills two of the 64 KiB packets that Linux passes to a network device.
    uint64_t part = 127 * kKiB;
    // Copying this much costs as much as a further frame.
    uint64_t long_put = 256 * kKiB;
    // A local flush sends what could be held back, unless one did less than this long ago: several times a send's cost.
    uint64_t pause_us = 50;
  } messages;
};

inline Thresholds thresholds;  // Set once, before the first window.

}  // namespace farside
