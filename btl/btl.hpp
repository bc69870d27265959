// What every byte-transfer layer provides. The caller serialises all calls, except those on RemoteMemory.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>

#include "btl/message.hpp"
#include "common/address.hpp"
#include "common/data/shape.hpp"
#include "common/ref.hpp"
#include "common/system.hpp"

namespace farside {

// A message as it arrives: split where its payload began, or all in one part. Valid during delivery only.
struct Frame {
  Bytes head;
  Bytes tail;
};

class Receiver {
 public:
  virtual void receive(Frame frame) noexcept = 0;
  // Where the payload after this head would be copied to if the frame came now, or null. A btl may receive it there,
  // and then deliver the frame with its tail in that place. The answer holds until the caller's lock is released.
  virtual std::byte* place_for(Bytes /*head*/, size_t /*payload*/) noexcept { return nullptr; }

 protected:
  ~Receiver() = default;
};

// Access to a peer's memory without its CPU, which is what makes a btl accelerated.
// Both calls finish the transfer. They return false if it is refused, and the caller then uses messages.
class RemoteMemory {
 public:
  virtual bool read(RemoteAddress base, const Shape& shape, std::byte* packed) = 0;
  virtual bool write(RemoteAddress base, const Shape& shape, const std::byte* packed) = 0;

 protected:
  ~RemoteMemory() = default;
};

struct FrameLimits {
  size_t largest;  // No frame may be longer.
  size_t batch;    // Small operations gather up to this size.
};

// The way to one peer process. Delivery is reliable, in any order.
class Endpoint : public Counted {
 public:
  // A message that borrows a payload has a head of at most this size.
  static constexpr size_t kLongestBorrowingHead = 1024;

  explicit Endpoint(FrameLimits limits) : Counted("endpoint"), limits_(limits) {}

  // Never blocks, and never delivers.
  virtual void send(MessagePtr message) = 0;
  // Declares the peer lost. The endpoint breaks down, and drops or cancels the messages and RDMA operations that it
  // holds: their Unsent and RdmaTally count down, at the latest in the next polls, and then no buffer of theirs is
  // used.
  virtual void abandon(std::string reason) { break_down(std::move(reason)); }
  // Null on a non-accelerated btl.
  virtual RemoteMemory* memory() { return nullptr; }
  // Whether the peer's application is known not to poll.
  virtual bool peer_is_away() const { return false; }
  // Returns whether the peer seems free to help, having begun none of its own for the last few calls.
  virtual bool begin_long_copy() { return false; }

  FrameLimits limits() const { return limits_; }
  // Why the peer cannot be reached any more; empty while it can.
  const std::string& failure() const { return failure_; }

 protected:
  void widen(FrameLimits limits) { limits_ = limits; }
  void break_down(std::string reason) { failure_ = std::move(reason); }

 private:
  FrameLimits limits_;
  std::string failure_;
};

// True on the progress thread, which must not call Open MPI.
inline thread_local bool on_progress_thread = false;

// Set while waiting threads find their cores shared. A neighbour that seems away is then mostly waiting for its turn.
inline std::atomic<bool> cores_are_shared{false};

class Btl {
 public:
  // What the progress thread may do until there is more work.
  enum class Rest { until_woken, briefly, not_now };

  Btl() = default;
  Btl(const Btl&) = delete;
  Btl& operator=(const Btl&) = delete;
  virtual ~Btl() = default;

  // Delivers what has arrived and pushes out what is queued. Returns the number of events.
  virtual int poll() = 0;
  // Called along with some of the polls, since reading the clock costs as much as a poll.
  virtual void keep_time(Clock::time_point /*now*/) {}
  // Makes new work wake a thread that sleeps on wake_descriptor(), until a poll of the application finds some.
  virtual Rest prepare_to_sleep() { return Rest::until_woken; }
  virtual int wake_descriptor() const { return -1; }
};

}  // namespace farside
