// The btl between hosts, on UCX's active messages. One serves all windows of the process.
#pragma once

#include <cstdint>
#include <memory>

#include "btl/btl.hpp"

namespace farside {

// A btl whose peers find each other by an address of its own.
class NetworkBtl : public Btl {
 public:
  virtual Bytes address() const = 0;
  // Connects on first use. Throws if no transport reaches the address.
  virtual Endpoint& endpoint(uint64_t process, Bytes address) = 0;
};

using UnmapListener = void (*)(void* start, size_t bytes);
// Has the host report each munmap to the listener. False if it cannot.
using WatchUnmaps = bool (*)(UnmapListener listener);

// Throws if UCX cannot be used.
std::unique_ptr<NetworkBtl> open_ucx(Receiver& receiver, WatchUnmaps watch_unmaps);

}  // namespace farside
