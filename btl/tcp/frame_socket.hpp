// Frames over one connected stream socket. No call blocks.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "btl/btl.hpp"
#include "btl/tcp/receive_buffers.hpp"

namespace farside::tcp {

class FrameSocket {
 public:
  // The socket is non-blocking, and stays open until stop().
  FrameSocket(int socket, Receiver& receiver, ReceiveBuffers& buffers);

  // No message is empty.
  void send(MessagePtr message);
  // Empties `messages`, and takes no memory. Only before anything else is sent.
  void send_all(std::deque<MessagePtr>& messages);
  // Tells the peer that nothing more will be sent, which the end of the stream could not: it also comes with a crash.
  void say_goodbye() { send(nullptr); }
  // Writes on where the socket was full. Returns the number of events, as does read().
  int push();
  // Delivers what has arrived.
  int read();

  // Drops what has not left, and delivers nothing more. It may be called during a delivery.
  void stop();

  bool has_backlog() const { return !backlog_.empty(); }
  bool has_said_goodbye() const { return has_said_goodbye_; }
  bool has_heard_goodbye() const { return has_heard_goodbye_; }
  // Why the connection has ended; empty until then. Messages are dropped from then on.
  const std::string& failure() const { return failure_; }

 private:
  // The kernel's copy is twenty times slower on Zen 3 if it goes 1 to 31 bytes further into a page than it comes from.
  // A frame mostly starts one of the kernel's pages, and long buffers mostly lie just past the start of theirs. So a
  // payload keeps this distance from the start of its frame, and buffer_ starts a page.
  static constexpr size_t kPayloadAlignment = 512;

  // Goes before each frame. A goodbye is one of zeroes.
  struct Prefix {
    uint32_t head;
    uint32_t payload;

    size_t padding() const { return payload > 0 ? -(sizeof(Prefix) + head) % kPayloadAlignment : 0; }
    size_t before_payload() const { return sizeof(Prefix) + head + padding(); }
    size_t whole() const { return before_payload() + payload; }
  };

  // Whether all of the message has left. Null is the goodbye.
  bool write(const Message* message);
  size_t receive(std::byte* to, size_t most);
  void end(std::string reason);
  Prefix prefix_at(size_t offset) const;
  int read_into_buffer();
  void deliver_whole_frames();
  void try_placing();
  int read_in_place();

  int socket_;
  Receiver& receiver_;
  ReceiveBuffers& buffers_;
  std::string failure_;
  bool is_stopped_ = false;
  bool has_said_goodbye_ = false;
  bool has_heard_goodbye_ = false;
  int write_error_ = 0;  // Reported once all that the peer has sent is delivered.

  std::deque<MessagePtr> backlog_;
  size_t written_ = 0;  // Of the first message that has not left.

  std::unique_ptr<ReceiveBuffers::Buffer> storage_;  // Held while a frame is incomplete.
  std::byte* buffer_ = nullptr;                      // Starts with the first frame that is not delivered.
  size_t filled_ = 0;
  size_t next_read_;
  std::optional<size_t> placed_;  // How much of that frame's payload has gone straight to its destination.
};

}  // namespace farside::tcp
