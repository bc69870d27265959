// Non-blocking TCP sockets, and waiting for them.
#pragma once

#include <cstdint>
#include <span>

#include "btl/tcp/interfaces.hpp"

namespace farside::tcp {

struct Listener {
  uint16_t port;
  File socket;
};

// These throw if the system refuses.
Listener listen_on(std::span<const Interface> interfaces, const TcpSetup& setup);
// A failure to reach the address may also show only later, on the socket.
File start_connecting(const IpAddress& address, uint16_t port);
void set_option(const File& socket, int level, int name, int value);

IpAddress local_address_of(const File& socket);
IpAddress peer_address_of(const File& socket);

class Watcher {
 public:
  // Its descriptor may be ready. Returns the number of events.
  virtual int serve() = 0;

 protected:
  ~Watcher() = default;
};

class Epoll {
 public:
  void add(const File& file, uint32_t events, Watcher& watcher) const { control(EPOLL_CTL_ADD, file, events, watcher); }
  void change(const File& file, uint32_t events, Watcher& watcher) const {
    control(EPOLL_CTL_MOD, file, events, watcher);
  }
  // Closing alone would leave it watched for as long as a forked child has it.
  void remove_and_close(File& file) const;
  // Serves those that are ready. No watcher may be destroyed meanwhile.
  int dispatch() const;
  int descriptor() const { return set_.descriptor(); }

 private:
  void control(int operation, const File& file, uint32_t events, Watcher& watcher) const;

  WakeSet set_;
};

// A timer that runs only on demand. Counting its ticks, unlike reading the clock, leaves out a job's suspension.
class Ticker {
 public:
  static constexpr unsigned kPerSecond = 100;

  Ticker();

  // For one tick.
  void start();
  // Whether that tick has come.
  bool take_tick();
  const File& file() const { return timer_; }

 private:
  File timer_;
  bool is_running_ = false;
};

}  // namespace farside::tcp
