#include "btl/tcp/connection.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "btl/tcp/connection_pool.hpp"

namespace farside::tcp {
namespace {

// A new socket has room for it, so it leaves whole or not at all.
template <class Words>
bool say(const File& socket, const Words& words) {
  return send(socket.descriptor(), &words, sizeof words, MSG_NOSIGNAL) == sizeof words;
}

}  // namespace

Connection::Connection(ConnectionPool& pool, File socket)
    : pool_(pool),
      socket_(std::move(socket)),
      peer_address_(peer_address_of(socket_)),
      state_(State::awaits_greeting),
      frames_(socket_.descriptor(), pool.receiver_, pool.buffers_) {
  pool_.epoll_.add(socket_, EPOLLIN, *this);
}

Connection::Connection(ConnectionPool& pool, Owner& owner, const IpAddress& address, uint16_t port,
                       const Secrets& secrets, ConnectionId id)
    : pool_(pool),
      owner_(&owner),
      socket_(start_connecting(address, port)),
      peer_address_(address),
      state_(State::connecting),
      greeting_{secrets.token, id},
      expected_answer_(secrets.answer),
      frames_(socket_.descriptor(), pool.receiver_, pool.buffers_) {
  pool_.epoll_.add(socket_, EPOLLOUT, *this);
}

int Connection::serve() {
  if (state_ == State::open) [[likely]] {
    const int events = (frames_.has_backlog() ? frames_.push() : 0) + frames_.read();
    if (state_ != State::open) return events;
    if (events > 0) pool_.note_arrival(*this);
    follow_frames();
    return events;
  }
  const State before = state_;
  if (before == State::connecting) greet();
  if (before == State::awaits_answer) hear_answer();
  if (before == State::awaits_greeting) hear_greeting();
  return owner_ && state_ != before ? 1 : 0;
}

void Connection::greet() {
  if (!say(socket_, greeting_)) return end_with_errno();
  state_ = State::awaits_answer;
  pool_.epoll_.change(socket_, EPOLLIN, *this);
}

void Connection::hear_answer() {
  if (!hear(std::as_writable_bytes(std::span(&answer_, 1)))) return;
  answer_ == expected_answer_ ? open() : end(End::refused, "another program answers");
}

void Connection::hear_greeting() {
  if (!hear(std::as_writable_bytes(std::span(&greeting_, 1)))) return;
  const Secrets& own = pool_.secrets_;
  // The time that this takes tells nothing about the token.
  if (((greeting_.token[0] ^ own.token[0]) | (greeting_.token[1] ^ own.token[1])) != 0) return close();
  // Without an answer, the caller tries again.
  if (attempt([&] { pool_.admit(*this); })) return close();
  say(socket_, own.answer) ? open() : end(End::unanswered, {});
}

bool Connection::hear(std::span<std::byte> whole) {
  const ssize_t bytes = recv(socket_.descriptor(), &whole[heard_], whole.size() - heard_, 0);
  if (bytes > 0) return (heard_ += static_cast<size_t>(bytes)) == whole.size();
  if (bytes == 0) errno = ECONNRESET;
  end_with_errno();
  return false;
}

void Connection::open() {
  state_ = State::open;
  pool_.note_traffic(*this);
  owner_->on_open(*this);
}

void Connection::send(MessagePtr message) {
  pool_.note_traffic(*this);
  frames_.send(std::move(message));
  follow_frames();
}

void Connection::send_all(std::deque<MessagePtr>& messages) {
  frames_.send_all(messages);
  follow_frames();
}

void Connection::retire() {
  frames_.say_goodbye();
  is_retired_ = true;
  pool_.note_retired();
  owner_->on_retired(*this);
  follow_frames();
}

void Connection::follow_frames() {
  if (!frames_.failure().empty()) return end(End::broken, frames_.failure());
  if (frames_.has_heard_goodbye() && !is_retired_) return retire();
  if (frames_.has_heard_goodbye() && frames_.has_said_goodbye()) return end(End::agreed, {});
  if (std::exchange(waits_for_room_, frames_.has_backlog()) != frames_.has_backlog())
    pool_.epoll_.change(socket_, wanted_events(), *this);
}

uint32_t Connection::wanted_events() const { return waits_for_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN; }

void Connection::set_low_water(int bytes) {
  if (state_ != State::open) return;
  set_option(socket_, SOL_SOCKET, SO_RCVLOWAT, bytes);
  pool_.epoll_.change(socket_, wanted_events(), *this);  // Makes epoll look at what is there already.
}

void Connection::close() {
  if (std::exchange(state_, State::closed) == State::closed) return;
  frames_.stop();
  pool_.epoll_.remove_and_close(socket_);
  pool_.note_closed(*this);
}

void Connection::end(End how, const std::string& reason) {
  close();
  if (owner_) owner_->on_closed(*this, how, reason);
}

void Connection::end_with_errno() {
  const int error = errno;
  if (error == EAGAIN || error == EINTR) return;
  std::string reason;
  attempt([&] { reason = std::generic_category().message(error); });
  end(error == ECONNREFUSED ? End::refused : End::unanswered, reason);
}

}  // namespace farside::tcp
