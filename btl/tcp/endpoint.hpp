// The way to one process: a connection while there is one, and calls to its addresses when a message needs one.
#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "btl/network.hpp"
#include "btl/tcp/connection_pool.hpp"

namespace farside::tcp {

// A btl's address.
struct Contact {
  static Contact parse(Bytes bytes);
  std::vector<std::byte> bytes() const;

  Secrets secrets;
  uint16_t port;
  std::vector<IpAddress> addresses;
};

class TcpEndpoint final : public NetworkEndpoint, public Connection::Owner {
 public:
  // What the endpoints of a btl share.
  struct Common {
    ConnectionPool& pool;
    std::vector<Interface> interfaces;
    uint64_t timeout_ticks;  // Zero: never.
    RdmaCounters counters{};
    std::vector<TcpEndpoint*> calling{};  // And some that have finished.
    std::set<IpAddress> reached{};        // Where some peer has answered.
    std::optional<IpAddress> last_reached{};
  };

  TcpEndpoint(Common& common, uint64_t process);

  // A peer may call before this.
  void introduce(Bytes address) {
    if (!contact_) contact_ = Contact::parse(address);
  }
  void adopt(Connection& connection) { connections_.push_back(&connection); }
  // Makes the next call if it is due. Returns whether it needs to stay in Common::calling.
  bool go_on_calling(bool has_ticked);

  void send(MessagePtr message) override;
  void abandon(std::string reason) override;
  std::unique_ptr<RemoteRegion> open_region(Bytes) override { return nullptr; }

 private:
  void on_open(Connection& connection) override;
  void on_retired(Connection& connection) override;
  void on_closed(Connection& connection, Connection::End end, const std::string& reason) override;
  void start_calling();
  void call_next_address();
  bool has_call(Connection::State state) const;
  void note_failed_call(const IpAddress& address, bool is_refused, const std::string& reason);

  Common& common_;
  uint64_t process_;
  std::optional<Contact> contact_;
  std::vector<Connection*> connections_;  // All that are not closed.
  Connection* current_ = nullptr;
  bool has_connected_ = false;

  // While messages wait for a connection.
  std::deque<MessagePtr> waiting_;
  bool is_listed_ = false;
  std::vector<IpAddress> addresses_;  // Those that have not refused, in the order of their next turn.
  uint64_t ticks_to_next_call_ = 0;
  uint64_t unreached_ticks_ = 0;
  std::string last_error_;
};

}  // namespace farside::tcp
