// The data path of the btls that post to a NIC themselves. Frames and RDMA operations wait in order, and leave in
// pieces, each from registered memory.
#pragma once

#include <deque>
#include <optional>

#include "btl/rdma/registration_cache.hpp"

namespace farside::rdma {

// A frame or an RDMA operation, as far as it is not posted yet.
struct Operation : RdmaOperation {
  uint64_t remote_key = 0;
  MessagePtr message{};
  std::optional<Ref<PinnedMemory>> pinned{};  // Empty until it is tried, null if that failed.
};

// What a posted piece holds until it completes.
struct Piece {
  void finish();
  // Gives the caller back all that was theirs.
  void let_go();

  std::span<std::byte> data;
  uint64_t local_key = 0;
  BouncePool::Buffer bounce;  // With neither this nor the next, the data goes inline.
  Ref<PinnedMemory> pinned;
  MessagePtr message;
  std::span<std::byte> copy_back;
  RdmaTally* tally = nullptr;
  bool borrows = false;
};

class QueuedEndpoint : public NetworkEndpoint {
 public:
  // What the endpoints of a btl share.
  struct Common {
    // Returns the number of events.
    int advance_backlog();

    BouncePool bounce;
    RegistrationCache cache;
    RdmaCounters counters{};
    std::vector<QueuedEndpoint*> backlog{};
    std::vector<QueuedEndpoint*> advancing{};
  };

  void send(MessagePtr message) override;

 protected:
  QueuedEndpoint(Common& common, FrameLimits limits) : NetworkEndpoint(limits), common_(common) {}

  // `base` is subtracted from each address.
  std::unique_ptr<RemoteRegion> make_region(uint64_t key, uint64_t base, bool has_atomics);
  // Finds memory for the first operation's next piece. False if that has to wait for a bounce buffer.
  bool stage(Piece& piece, size_t longest, std::optional<size_t> longest_inline);
  // Takes that piece off the operation.
  void commit(Piece& piece);
  void drop_waiting();
  // Posts what it can, and leaves the rest to the next poll. Returns the number of events.
  int advance();
  void enter_backlog();

  std::deque<Operation> waiting_;
  bool is_in_backlog_ = false;

 private:
  class Region;

  void submit(Operation operation);
  virtual void note_submitted() = 0;
  virtual int post_waiting() = 0;

  Common& common_;
  BouncePool::Share bounce_share_{};
};

// Empty memory has no registration, and needs none.
template <class Key>
class KeyedRegistration final : public Registration {
 public:
  KeyedRegistration(Ref<PinnedMemory> memory, Key key) : memory_(std::move(memory)), key_(key) {}

  Bytes key() const override { return std::as_bytes(std::span(&key_, 1)); }
  static Key parse(Bytes bytes, const char* btl) {
    Key key{};
    if (bytes.size() != sizeof key) fail(Fault::other, "the peer's key is not one of btl/", btl);
    std::memcpy(&key, bytes.data(), sizeof key);
    return key;
  }

 private:
  Ref<PinnedMemory> memory_;
  Key key_;
};

}  // namespace farside::rdma
