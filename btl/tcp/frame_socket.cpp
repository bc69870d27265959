#include "btl/tcp/frame_socket.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace farside {
namespace {

// Copying this much together is cheaper than having the kernel gather it.
constexpr size_t kLongestJoined = 2 * kKiB;
// Enough for a batch, and little of a payload that could have been placed.
constexpr size_t kFirstRead = 36 * kKiB;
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

FrameSocket::FrameSocket(int socket, Receiver& receiver, size_t largest)
    : socket_(socket),
      receiver_(receiver),
      largest_(largest),
      storage_(std::make_unique_for_overwrite<std::byte[]>(largest + kFirstRead + kPage)),
      entry_(ledger::Kind::pool, "socket buffer", storage_.get(), largest + kFirstRead + kPage),
      buffer_(storage_.get() + -reinterpret_cast<uintptr_t>(storage_.get()) % kPage),
      next_read_(kFirstRead) {}

void FrameSocket::send(MessagePtr message) {
  if (!failure_.empty()) return;
  try {
    if (backlog_.empty() && write(*message)) return;
    if (failure_.empty()) backlog_.push_back(std::move(message));
  } catch (...) {
    end("out of memory");  // A part of the frame may have left.
    throw;
  }
}

int FrameSocket::push() {
  const size_t before = written_;
  int events = 0;
  for (; !backlog_.empty() && write(*backlog_.front()); ++events) backlog_.pop_front();
  return events + (written_ != before ? 1 : 0);
}

bool FrameSocket::write(const Message& message) {
  static constexpr std::array<std::byte, kPayloadAlignment> kZeroes{};
  const Prefix prefix{static_cast<uint32_t>(message.head().size()), static_cast<uint32_t>(message.payload().size())};
  const Parts parts{std::as_bytes(std::span(&prefix, 1)), message.head(), Bytes(kZeroes).first(prefix.padding()),
                    message.payload()};
  written_ += moved(prefix.whole() <= kLongestJoined ? send_joined(socket_, parts, written_)
                                                     : send_gathered(socket_, parts, written_));
  if (written_ < prefix.whole()) return false;
  written_ = 0;
  return true;
}

size_t FrameSocket::receive(std::byte* to, size_t most) {
  const ssize_t result = recv(socket_, to, most, 0);
  if (result == 0) end("TCP reports that it has closed the connection");
  return moved(result);
}

size_t FrameSocket::moved(ssize_t result) {
  if (result < 0 && errno != EAGAIN && errno != EINTR) end("TCP reports: " + std::generic_category().message(errno));
  return static_cast<size_t>(std::max<ssize_t>(result, 0));
}

void FrameSocket::end(std::string reason) {
  failure_ = std::move(reason);
  backlog_.clear();
}

FrameSocket::Prefix FrameSocket::prefix_at(size_t offset) const {
  Prefix prefix{};
  std::memcpy(&prefix, buffer_ + offset, sizeof prefix);
  return prefix;
}

int FrameSocket::read() {
  if (!failure_.empty()) return 0;
  if (placed_) return read_in_place();
  const size_t bytes = receive(buffer_ + filled_, next_read_);
  if (bytes == 0) return 0;
  filled_ += bytes;
  deliver_whole_frames();
  next_read_ = kFirstRead - filled_;
  if (filled_ >= sizeof(Prefix) && failure_.empty()) {
    next_read_ = prefix_at(0).whole() - filled_ + kLookAhead;
    try_placing();
  }
  return 1;
}

void FrameSocket::deliver_whole_frames() {
  size_t start = 0;
  while (filled_ - start >= sizeof(Prefix)) {
    const Prefix prefix = prefix_at(start);
    if (size_t{prefix.head} + prefix.payload > largest_) return end("it has sent a frame that is too long");
    if (filled_ - start < prefix.whole()) break;
    const std::byte* head = buffer_ + start + sizeof(Prefix);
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

}  // namespace farside
