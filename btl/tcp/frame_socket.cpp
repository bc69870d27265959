#include "btl/tcp/frame_socket.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace farside::tcp {
namespace {

// Copying this much together is cheaper than having the kernel gather it.
constexpr size_t kLongestJoined = 2 * kKiB;
constexpr size_t kFirstRead = ReceiveBuffers::kFirstRead;
// Enough for the head of the frame after a long one.
constexpr size_t kLookAhead = 2 * Endpoint::kLongestBorrowingHead;

using Parts = std::array<Bytes, 4>;

ssize_t send_joined(int socket, const Parts& parts, size_t done) {
  std::array<std::byte, kLongestJoined> joined;
  auto* end = joined.begin();
  for (const Bytes part : parts) end = std::copy(part.begin(), part.end(), end);
  const Bytes rest = Bytes(joined.begin(), end).subspan(done);
  return send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
}

ssize_t send_gathered(int socket, const Parts& parts, size_t done) {
  std::array<iovec, std::tuple_size_v<Parts>> rest{};
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t skipped = std::min(done, parts[i].size());
    rest[i] = {const_cast<std::byte*>(parts[i].data()) + skipped, parts[i].size() - skipped};
    done -= skipped;
  }
  msghdr header{};
  header.msg_iov = rest.data();
  header.msg_iovlen = rest.size();
  return sendmsg(socket, &header, MSG_NOSIGNAL);
}

}  // namespace

FrameSocket::FrameSocket(int socket, Receiver& receiver, ReceiveBuffers& buffers)
    : socket_(socket), receiver_(receiver), buffers_(buffers), next_read_(kFirstRead) {}

void FrameSocket::send(MessagePtr message) {
  if (is_stopped_ || write_error_ != 0 || (backlog_.empty() && write(message.get())) || write_error_ != 0) return;
  // A part of the frame may have left.
  if (attempt([&] { backlog_.push_back(std::move(message)); })) end("out of memory");
}

void FrameSocket::send_all(std::deque<MessagePtr>& messages) {
  backlog_.swap(messages);
  push();
}

int FrameSocket::push() {
  const size_t before = written_;
  int events = 0;
  for (; !backlog_.empty() && write(backlog_.front().get()); ++events) backlog_.pop_front();
  return events + (written_ != before ? 1 : 0);
}

bool FrameSocket::write(const Message* message) {
  static constexpr std::array<std::byte, kPayloadAlignment> kZeroes{};
  const Bytes head = message ? message->head() : Bytes();
  const Bytes payload = message ? message->payload() : Bytes();
  const Prefix prefix{static_cast<uint32_t>(head.size()), static_cast<uint32_t>(payload.size())};
  const Parts parts{std::as_bytes(std::span(&prefix, 1)), head, Bytes(kZeroes).first(prefix.padding()), payload};
  const ssize_t result = prefix.whole() <= kLongestJoined ? send_joined(socket_, parts, written_)
                                                          : send_gathered(socket_, parts, written_);
  if (result < 0 && errno != EAGAIN && errno != EINTR) {
    write_error_ = errno;
    backlog_.clear();
    shutdown(socket_, SHUT_RDWR);  // So that reading comes to an end, whatever the error was.
  }
  if (result < 0 || (written_ += static_cast<size_t>(result)) < prefix.whole()) return false;
  written_ = 0;
  has_said_goodbye_ = !message;
  return true;
}

size_t FrameSocket::receive(std::byte* to, size_t most) {
  const ssize_t result = recv(socket_, to, most, 0);
  if (result > 0) return static_cast<size_t>(result);
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  const int error = write_error_ != 0 || result == 0 ? write_error_ : errno;
  end(error == 0 ? "TCP reports that it has closed the connection"
                 : "TCP reports: " + std::generic_category().message(error));
  return 0;
}

void FrameSocket::stop() {
  is_stopped_ = true;
  backlog_.clear();
}

void FrameSocket::end(std::string reason) {
  failure_ = std::move(reason);
  stop();
}

FrameSocket::Prefix FrameSocket::prefix_at(size_t offset) const {
  Prefix prefix{};
  std::memcpy(&prefix, buffer_ + offset, sizeof prefix);
  return prefix;
}

int FrameSocket::read() {
  if (is_stopped_) return 0;
  if (!storage_) buffer_ = (storage_ = buffers_.take())->start();
  const int events = placed_ ? read_in_place() : read_into_buffer();
  if (filled_ == 0) buffers_.give_back(std::move(storage_));
  return events;
}

int FrameSocket::read_into_buffer() {
  const size_t bytes = receive(buffer_ + filled_, next_read_);
  if (bytes == 0) return 0;
  filled_ += bytes;
  deliver_whole_frames();
  next_read_ = kFirstRead - filled_;
  if (filled_ >= sizeof(Prefix) && !is_stopped_) {
    next_read_ = prefix_at(0).whole() - filled_ + kLookAhead;
    try_placing();
  }
  return 1;
}

void FrameSocket::deliver_whole_frames() {
  size_t start = 0;
  while (filled_ - start >= sizeof(Prefix) && !is_stopped_) {
    const Prefix prefix = prefix_at(start);
    if (size_t{prefix.head} + prefix.payload > buffers_.largest_frame())
      return end("it has sent a frame that is too long");
    if (filled_ - start < prefix.whole()) break;
    const std::byte* head = buffer_ + start + sizeof(Prefix);
    has_heard_goodbye_ = prefix.whole() == sizeof(Prefix);
    if (!has_heard_goodbye_)
      receiver_.receive({{head, prefix.head}, {buffer_ + start + prefix.before_payload(), prefix.payload}});
    start += prefix.whole();
  }
  filled_ -= start;
  if (start > 0) std::memmove(buffer_, buffer_ + start, filled_);
}

void FrameSocket::try_placing() {
  const Prefix prefix = prefix_at(0);
  if (filled_ < prefix.before_payload()) {
    if (prefix.payload > 0) next_read_ = prefix.before_payload() - filled_;
    return;
  }
  std::byte* place = receiver_.place_for({buffer_ + sizeof(Prefix), prefix.head}, prefix.payload);
  if (!place) return;
  std::copy(buffer_ + prefix.before_payload(), buffer_ + filled_, place);
  placed_ = filled_ - prefix.before_payload();
}

int FrameSocket::read_in_place() {
  const Prefix prefix = prefix_at(0);
  const Bytes head(buffer_ + sizeof(Prefix), prefix.head);
  // Asked anew each time, since the memory may have been detached or given up meanwhile.
  std::byte* place = receiver_.place_for(head, prefix.payload);
  if (!place) place = buffer_ + prefix.before_payload();
  const size_t bytes = receive(place + *placed_, prefix.payload - *placed_);
  if ((*placed_ += bytes) == prefix.payload) {
    placed_.reset();
    filled_ = 0;
    next_read_ = kLookAhead;
    receiver_.receive({head, {place, prefix.payload}});
  }
  return bytes > 0 ? 1 : 0;
}

}  // namespace farside::tcp
