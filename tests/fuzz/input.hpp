// The fuzzer's input, and the fixed addresses that let a stored input name the window.
//
//   input = any number of: Step, then the body of a frame
#pragma once

#include <cstdint>

#include "common/address.hpp"
#include "osc/message/wire.hpp"

namespace farside::test {

// Below AddressSanitizer's shadow memory, and away from anything that the loader maps.
constexpr uint64_t kStateAddress = 0x1000'0000;
constexpr uint64_t kPlotAddress = 0x2000'0000;
constexpr size_t kPlotSize = 256 * kKiB;

// Everything else in the plot is poisoned. Ranges start on multiples of eight, as poisoning demands.
constexpr AddressRange kWindow{RemoteAddress(kPlotAddress + 0x10000), 40 * kKiB + 3};
// Those of the dynamic window: two that adjoin, and one after a gap.
constexpr AddressRange kRegions[] = {{kWindow.start, 64}, {kWindow.start + 64, 61}, {kWindow.start + 256, 40 * kKiB}};

// What happens around the arrival of one frame.
struct Step {
  enum Event : uint8_t {
    kToggleLock = 1,  // A neighbour takes or releases the window's lock.
    kPost = 2,
    kLeaveFence = 4,
    kKeepFrames = 8,  // The btl does not finish with what was sent.
  };

  uint16_t body_bytes;
  uint16_t tail_bytes;
  uint32_t mark;
  FrameKind kind;
  uint8_t early_by;  // Added to the sequence number that is due.
  uint8_t fences;
  uint8_t events;
};

}  // namespace farside::test
