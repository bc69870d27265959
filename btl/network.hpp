// A btl between hosts. Its peers find each other by an address of its own, and it may be accelerated by RDMA.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "btl/btl.hpp"
#include "common/ref.hpp"

namespace farside {

// An origin's RDMA operations that are under way. They count down in Btl::poll(), also when the endpoint fails.
struct RdmaTally {
  uint32_t pending = 0;    // Not yet known to be complete at the target.
  uint32_t borrowing = 0;  // Those that still use the caller's buffer.
};

// A frame has no tally, which these take as null.
inline void count_up(RdmaTally* tally, bool borrows) {
  if (tally) *tally = {tally->pending + 1, tally->borrowing + (borrows ? 1 : 0)};
}
inline void count_down(RdmaTally* tally, bool borrows) {
  if (tally) *tally = {tally->pending - 1, tally->borrowing - (borrows ? 1 : 0)};
}

struct RdmaOperation {
  enum class Kind : uint8_t { send, write, read, fetch_add, compare_swap };

  bool fetches() const { return kind >= Kind::read; }
  bool is_atomic() const { return kind >= Kind::fetch_add; }
  void advance(size_t bytes) {
    local = local.subspan(bytes);
    remote += bytes;
  }

  Kind kind;
  std::span<std::byte> local{};
  uint64_t remote = 0;
  RdmaTally* tally = nullptr;
  uint64_t compare_or_add = 0;
  uint64_t swap = 0;
};

// What a btl has done since it was opened.
struct RdmaCounters {
  void count(const RdmaOperation& operation) {
    ++(operation.is_atomic()                          ? atomics
       : operation.fetches()                          ? reads
       : operation.kind == RdmaOperation::Kind::write ? writes
                                                      : sends);
  }

  uint64_t writes = 0;
  uint64_t reads = 0;
  uint64_t atomics = 0;
  uint64_t sends = 0;
  uint64_t completions = 0;  // Of the above; receives are not counted.
};

// Own memory that peers may reach for as long as this lives. Destroy it under the caller's lock, and before its btl.
class Registration : public Counted {
 public:
  static constexpr size_t kLongestKey = 240;

  Registration() : Counted("registration") {}
  virtual Bytes key() const = 0;
};

// A peer's registered memory. No call blocks, and operations have no order among themselves or with messages.
// Buffers may be any memory, of any length. They and the tally must stay until it has counted down; this need not.
class RemoteRegion {
 public:
  explicit RemoteRegion(bool has_atomics) : has_atomics_(has_atomics) {}
  virtual ~RemoteRegion() = default;

  void write(RemoteAddress to, Bytes from, RdmaTally& tally) {
    start({Kind::write, {const_cast<std::byte*>(from.data()), from.size()}, to.value(), &tally});
  }
  void read(RemoteAddress from, std::span<std::byte> to, RdmaTally& tally) {
    start({Kind::read, to, from.value(), &tally});
  }
  // Only if NetworkBtl::has_atomics(). They are atomic against each other, but not against any CPU.
  void fetch_add(RemoteAddress word, uint64_t addend, uint64_t& before, RdmaTally& tally) {
    start({Kind::fetch_add, std::as_writable_bytes(std::span(&before, 1)), word.value(), &tally, addend});
  }
  void compare_swap(RemoteAddress word, uint64_t expected, uint64_t desired, uint64_t& before, RdmaTally& tally) {
    start({Kind::compare_swap, std::as_writable_bytes(std::span(&before, 1)), word.value(), &tally, expected, desired});
  }

 private:
  using Kind = RdmaOperation::Kind;

  void start(const RdmaOperation& operation) {
    if (operation.is_atomic() && !has_atomics_) fail(Fault::other, "the btl has no NIC atomics");
    if (!operation.local.empty()) submit(operation);
  }
  virtual void submit(RdmaOperation operation) = 0;

  bool has_atomics_;
};

class NetworkEndpoint : public Endpoint {
 public:
  using Endpoint::Endpoint;

  // Null if no RDMA lane leads to the peer.
  virtual std::unique_ptr<RemoteRegion> open_region(Bytes key) = 0;
};

class NetworkBtl : public Btl {
 public:
  virtual Bytes address() const = 0;
  // Connects on first use; `process` may be this one if has_atomics(). Throws if no transport reaches the address.
  virtual NetworkEndpoint& endpoint(uint64_t process, Bytes address) = 0;

  // For people: what it runs on, such as "mlx5_0:1" or "cxi on cxi0".
  virtual std::string device() const { return {}; }
  // Whether this process has an RDMA device.
  virtual bool is_accelerated() const = 0;
  // UCX and libfabric do not say whether the NIC or the target's CPU would run an atomic.
  virtual bool has_atomics() const { return false; }
  // Throws with the reason, such as the limit on locked memory.
  virtual Ref<Registration> expose(AddressRange memory) = 0;
  virtual RdmaCounters counters() const = 0;
};

using UnmapListener = void (*)(void* start, size_t bytes);
// Has Open MPI report memory that is about to be unmapped. False if it cannot. The listener runs on any thread, also
// inside malloc and free, and stays registered until the process ends.
using WatchUnmaps = bool (*)(UnmapListener listener);

struct JobShape {
  int size = 1;
  int ranks_on_host = 1;
  int index_on_host = 0;  // This rank's.
};

// What the user has told Open MPI and UCX about TCP.
struct TcpSetup {
  std::string include{};      // btl_tcp_if_include
  std::string exclude{};      // btl_tcp_if_exclude
  std::string ucx_devices{};  // UCX_NET_DEVICES
  int first_port = 0;         // Zero: any.
  int last_port = 0;
  uint32_t timeout_seconds = 0;
};

// What opens a network btl. Unless it is named, a btl for fabrics opens only on a network that is faster than kernel
// TCP, opens no TCP port, and prints nothing; otherwise it throws an Error with the reason.
struct NetworkSetup {
  Receiver& receiver;
  uint64_t process;  // This one's identity.
  WatchUnmaps watch_unmaps;
  JobShape job{};
  std::string device{};   // osc_farside_device, or empty. Ranks may differ in it.
  bool is_named = false;  // The user has asked for this btl.
  TcpSetup tcp{};
};

}  // namespace farside
