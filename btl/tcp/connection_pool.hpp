// A process's sockets. It keeps them within a share of the descriptors, by retiring the one that has rested longest.
#pragma once

#include <list>
#include <vector>

#include "btl/tcp/connection.hpp"

namespace farside::tcp {

class ConnectionPool {
 public:
  class Directory {
   public:
    // For a caller that has said the token. The owner then knows of the connection.
    virtual Connection::Owner& adopt(Connection& connection) = 0;

   protected:
    ~Directory() = default;
  };

  // `budget`: how many connections it may keep.
  ConnectionPool(Receiver& receiver, Directory& directory, uint64_t process, size_t budget);

  const Secrets& secrets() const { return secrets_; }
  const Epoll& epoll() const { return epoll_; }
  Ticker& ticker() { return ticker_; }

  // If not, they make room, so ask again after a tick or once sweep() has found something.
  bool may_connect() { return has_room(budget_); }
  // It allows more, or ranks that all wait for their own calls would take nobody's.
  bool may_accept() { return has_room(budget_ + budget_ / 2); }
  // Both throw if the system refuses.
  Connection& connect(Connection::Owner& owner, const IpAddress& address, uint16_t port, const Secrets& secrets);
  void accept(File socket);
  void tick();
  // Destroys the closed connections, and returns whether there were any. Not during a delivery.
  bool sweep() { return std::exchange(has_closed_, false) && remove_closed(); }

  // A connection that has had all of the recent traffic is read without asking which is ready, and wakes nobody.
  Connection* favourite() const { return streak_ == kLongStreak ? recent_ : nullptr; }
  // Call it before sleeping.
  void forget_favourite();

 private:
  friend class Connection;
  static constexpr unsigned kLongStreak = 8;

  bool has_room(size_t limit);
  void retire_surplus(size_t kept);
  bool remove_closed();
  void admit(Connection& connection);
  void note_traffic(Connection& connection);
  void note_arrival(Connection& connection);
  void note_retired() { ++retired_; }
  void note_closed(Connection& connection);

  Receiver& receiver_;
  Directory& directory_;
  uint64_t process_;
  size_t budget_;
  Secrets secrets_;
  Epoll epoll_;
  Ticker ticker_;
  ReceiveBuffers buffers_;
  std::list<Connection> connections_;
  std::vector<Connection*> strangers_;  // They have not said the token yet. The oldest is first.
  size_t owned_ = 0;                    // The others that are not closed.
  size_t retired_ = 0;                  // Of those.
  bool has_closed_ = false;
  unsigned ticks_without_room_ = 0;
  uint64_t calls_ = 0;
  uint64_t uses_ = 0;
  Connection* recent_ = nullptr;
  unsigned streak_ = 0;
};

}  // namespace farside::tcp
