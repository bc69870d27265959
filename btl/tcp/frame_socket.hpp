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
  // Goes before each frame.
  struct Prefix {
    uint32_t head;
    uint32_t payload;

    size_t through_head() const { return sizeof(Prefix) + head; }
    size_t whole() const { return through_head() + payload; }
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

  std::unique_ptr<std::byte[]> buffer_;  // Starts with the first frame that is not delivered.
  ledger::Entry entry_;
  size_t filled_ = 0;
  size_t next_read_;
  std::optional<size_t> placed_;  // How much of that frame's payload has gone straight to its destination.
};

}  // namespace farside
