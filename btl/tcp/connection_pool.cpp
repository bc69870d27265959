#include "btl/tcp/connection_pool.hpp"

#include <algorithm>

#include "btl/tcp/tcp_btl.hpp"

namespace farside::tcp {
namespace {

// A rank's greeting is mostly there when its call is taken, and one that is pushed out calls again.
constexpr size_t kMostStrangers = 2;
constexpr unsigned kTicksForGreeting = Ticker::kPerSecond;
// A peer that computes without a progress thread answers no goodbye, and must not hold up the others.
constexpr unsigned kTicksForRoom = Ticker::kPerSecond / 10;
// Below a full packet of a long transfer, which is slower with an acknowledgement for each.
constexpr int kFavouritesLowWater = 24 * kKiB;

}  // namespace

ConnectionPool::ConnectionPool(Receiver& receiver, Directory& directory, uint64_t process, size_t budget)
    : receiver_(receiver),
      directory_(directory),
      process_(process),
      budget_(budget),
      secrets_{{random_word(), random_word()}, random_word()},
      buffers_(kLimits.largest) {
  strangers_.reserve(kMostStrangers + 1);
}

bool ConnectionPool::has_room(size_t limit) {
  if (owned_ < limit) return true;
  retire_surplus(budget_ - 1);
  ticker_.start();
  return ticks_without_room_ >= kTicksForRoom && std::exchange(ticks_without_room_, 0) > 0;
}

void ConnectionPool::retire_surplus(size_t kept) {
  while (owned_ - retired_ > kept) {
    Connection* oldest = nullptr;
    for (Connection& each : connections_) {
      if (each.state_ != Connection::State::open || each.is_retired_) continue;
      if (!oldest || each.last_use_ < oldest->last_use_) oldest = &each;
    }
    if (!oldest) return;
    oldest->retire();
  }
}

Connection& ConnectionPool::connect(Connection::Owner& owner, const IpAddress& address, uint16_t port,
                                    const Secrets& secrets) {
  connections_.emplace_back(*this, owner, address, port, secrets, ConnectionId{process_, ++calls_});
  ++owned_;
  return connections_.back();
}

void ConnectionPool::accept(File socket) {
  Connection& connection = connections_.emplace_back(*this, std::move(socket));
  strangers_.push_back(&connection);
  connection.serve();
  if (strangers_.size() > kMostStrangers) strangers_.front()->close();
  if (!strangers_.empty()) ticker_.start();
}

void ConnectionPool::admit(Connection& connection) {
  retire_surplus(budget_);
  connection.owner_ = &directory_.adopt(connection);
  std::erase(strangers_, &connection);
  ++owned_;
}

void ConnectionPool::tick() {
  ++ticks_without_room_;
  for (Connection* stranger : strangers_) ++stranger->silent_ticks_;
  while (!strangers_.empty() && strangers_.front()->silent_ticks_ > kTicksForGreeting) strangers_.front()->close();
  if (!strangers_.empty()) ticker_.start();
}

bool ConnectionPool::remove_closed() {
  return connections_.remove_if([](const Connection& each) { return each.state_ == Connection::State::closed; }) > 0;
}

void ConnectionPool::note_closed(Connection& connection) {
  has_closed_ = true;
  if (recent_ == &connection) recent_ = nullptr, streak_ = 0;
  if (!connection.owner_) return void(std::erase(strangers_, &connection));
  --owned_;
  retired_ -= connection.is_retired_ ? 1 : 0;
  ticks_without_room_ = 0;
}

void ConnectionPool::forget_favourite() {
  if (std::exchange(streak_, 0) == kLongStreak) recent_->set_low_water(1);
}

void ConnectionPool::note_traffic(Connection& connection) {
  if (recent_ == &connection) return;
  forget_favourite();
  recent_ = &connection;
  connection.last_use_ = ++uses_;
}

// Below the mark, the kernel tells no epoll descriptor of new data, and acknowledges it before the reader comes.
void ConnectionPool::note_arrival(Connection& connection) {
  note_traffic(connection);
  if (!favourite() && !on_progress_thread && ++streak_ == kLongStreak) connection.set_low_water(kFavouritesLowWater);
}

}  // namespace farside::tcp
