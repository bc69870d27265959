// Frames over one connected stream socket. No call blocks.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "btl/btl.hpp"

namespace farside {

class FrameSocket {
 public:
  // The socket is non-blocking, and outlives this. No frame may be longer than `largest`.
  FrameSocket(int socket, Receiver& receiver, size_t largest);

  void send(MessagePtr message);
  // Writes on where the socket was full. Returns the number of events, as does read().
  int push();
  // Delivers what has arrived.
  int read();

  // Nothing may be sent after this.
  void drop_backlog() { backlog_.clear(); }

  bool has_backlog() const { return !backlog_.empty(); }
  // Why the connection has ended; empty until then. Messages are dropped from then on.
  const std::string& failure() const { return failure_; }

 private:
  // The kernel's copy is twenty times slower on Zen 3 if it goes 1 to 31 bytes further into a page than it comes from.
  // A frame mostly starts one of the kernel's pages, and long buffers mostly lie just past the start of theirs. So a
  // payload keeps this distance from the start of its frame, and buffer_ starts a page.
  static constexpr size_t kPayloadAlignment = 512;
  static constexpr size_t kPage = 4 * kKiB;

  // Goes before each frame.
  struct Prefix {
    uint32_t head;
    uint32_t payload;

    size_t padding() const { return payload > 0 ? -(sizeof(Prefix) + head) % kPayloadAlignment : 0; }
    size_t before_payload() const { return sizeof(Prefix) + head + padding(); }
    size_t whole() const { return before_payload() + payload; }
  };

  // Whether all of the message has left.
  bool write(const Message& message);
  size_t receive(std::byte* to, size_t most);
  // The bytes that a system call has moved.
  size_t moved(ssize_t result);
  void end(std::string reason);
  Prefix prefix_at(size_t offset) const;
  void deliver_whole_frames();
  void try_placing();
  int read_in_place();

  int socket_;
  Receiver& receiver_;
  size_t largest_;
  std::string failure_;

  std::deque<MessagePtr> backlog_;
  size_t written_ = 0;  // Of the first message that has not left.

  std::unique_ptr<std::byte[]> storage_;
  ledger::Entry entry_;
  std::byte* buffer_;  // Starts with the first frame that is not delivered.
  size_t filled_ = 0;
  size_t next_read_;
  std::optional<size_t> placed_;  // How much of that frame's payload has gone straight to its destination.
};

}  // namespace farside
