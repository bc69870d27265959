#pragma once

#include <cstddef>

namespace bench {

// A bare TCP connection between the two ranks that never sleeps. Failures throw std::runtime_error.
class Connection {
 public:
  enum class Route { loopback, network };

  // Collective. Over the network, the target listens on the address of its host name.
  explicit Connection(Route route);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void send(const void* data, std::size_t bytes) const;
  void receive(void* data, std::size_t bytes) const;
  bool has_data() const;

 private:
  int socket_;
};

}  // namespace bench
