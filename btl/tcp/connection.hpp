// One socket, from its greeting to its goodbye.
//
// The side that connects says the listener's token, and the listener answers with a second secret. Both are random, and
// only the job's ranks have been told them. Nothing else is read from a socket, or written to it, before that.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "btl/tcp/frame_socket.hpp"
#include "btl/tcp/socket.hpp"

namespace farside::tcp {

struct Secrets {
  std::array<uint64_t, 2> token;
  uint64_t answer;
};

// Both ends know a connection by it. Of two between the same processes, the lesser stays.
struct ConnectionId {
  uint64_t caller;  // The process.
  uint64_t serial;

  auto operator<=>(const ConnectionId&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Greeting {
  std::array<uint64_t, 2> token;
  ConnectionId id;
};

class ConnectionPool;

class Connection final : public Watcher {
 public:
  enum class State : uint8_t { connecting, awaits_answer, awaits_greeting, open, closed };
  enum class End : uint8_t {
    agreed,      // Nothing is lost.
    unanswered,  // It never opened, and another try may.
    refused,     // The peer is not at this address.
    broken,      // Frames may be lost.
  };

  class Owner {
   public:
    // Before the first frame is delivered.
    virtual void on_open(Connection& connection) = 0;
    // It takes no more messages.
    virtual void on_retired(Connection& connection) = 0;
    virtual void on_closed(Connection& connection, End end, const std::string& reason) = 0;

   protected:
    ~Owner() = default;
  };

  // From a listener. It has no owner until its caller is known.
  Connection(ConnectionPool& pool, File socket);
  Connection(ConnectionPool& pool, Owner& owner, const IpAddress& address, uint16_t port, const Secrets& secrets,
             ConnectionId id);

  int serve() override;
  // These need an open connection that is not retired.
  void send(MessagePtr message);
  void send_all(std::deque<MessagePtr>& messages);
  // Closes once both sides have sent what they hold.
  void retire();
  // At once, and without telling the owner.
  void close();

  State state() const { return state_; }
  bool is_retired() const { return is_retired_; }
  ConnectionId id() const { return greeting_.id; }
  const IpAddress& peer_address() const { return peer_address_; }

 private:
  friend class ConnectionPool;

  void greet();
  void hear_answer();
  void hear_greeting();
  // Whether all of `whole` has come by now.
  bool hear(std::span<std::byte> whole);
  void open();
  void follow_frames();
  uint32_t wanted_events() const;
  void set_low_water(int bytes);
  void end(End how, const std::string& reason);
  void end_with_errno();

  ConnectionPool& pool_;
  Owner* owner_ = nullptr;
  File socket_;
  IpAddress peer_address_;
  State state_;
  bool is_retired_ = false;
  bool waits_for_room_ = false;
  Greeting greeting_{};
  uint64_t expected_answer_ = 0;
  uint64_t answer_ = 0;
  size_t heard_ = 0;
  uint64_t last_use_ = 0;  // In the pool's count of uses.
  unsigned silent_ticks_ = 0;
  FrameSocket frames_;
};

}  // namespace farside::tcp
