#include "btl/tcp/socket.hpp"

#include <netinet/tcp.h>
#include <sys/timerfd.h>

#include <algorithm>

namespace farside::tcp {
namespace {

// BBR paces by timers, at a rate that it learns badly from bursts, so that long transfers in a cluster take two or
// three times as long. Reno is what Linux allows everybody. Any other choice of the system's stays.
void avoid_pacing(const File& socket) {
  std::array<char, 16> name{};
  socklen_t length = name.size() - 1;
  getsockopt(socket.descriptor(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &length);
  if (std::string_view(name.data()).starts_with("bbr"))
    setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno");
}

// A socket that is accepted from it has the same options.
File socket_for(const IpAddress& address) {
  File made(socket(address.is_v4() ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
            "create a socket");
  set_option(made, IPPROTO_TCP, TCP_NODELAY, 1);
  avoid_pacing(made);
  return made;
}

SocketAddress ask(decltype(getsockname) call, const File& socket) {
  SocketAddress address{};
  socklen_t length = sizeof address;
  if (call(socket.descriptor(), &address.any, &length) != 0) fail_call(Fault::other, "get the address of a socket");
  return address;
}

// One socket has to do for all, to save descriptors.
IpAddress address_to_bind(std::span<const Interface> interfaces) {
  if (interfaces.size() == 1) return interfaces[0].subnet.address;
  const bool only_v4 =
      std::ranges::all_of(interfaces, [](const Interface& each) { return each.subnet.address.is_v4(); });
  return IpAddress::parse(only_v4 ? "0.0.0.0" : "::").value_or(IpAddress{});
}

}  // namespace

Listener listen_on(std::span<const Interface> interfaces, const TcpSetup& setup) {
  const IpAddress address = address_to_bind(interfaces);
  for (int port = setup.first_port; port <= setup.last_port; ++port) {
    File socket = socket_for(address);
    if (!address.is_v4()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    // A port of a narrow range may still have the last job's closed connections.
    if (port != 0) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    // A caller that says nothing stays in the kernel for a second, and takes no descriptor.
    set_option(socket, IPPROTO_TCP, TCP_DEFER_ACCEPT, 1);
    const SocketAddress wanted = SocketAddress::at(address, static_cast<uint16_t>(port));
    if (bind(socket.descriptor(), &wanted.any, sizeof wanted) == 0 && listen(socket.descriptor(), SOMAXCONN) == 0) {
      const uint16_t bound = ask(getsockname, socket).port();
      return {bound, std::move(socket)};
    }
    if (errno != EADDRINUSE || port == 0) fail_call(Fault::other, "listen on a socket");
  }
  fail(Fault::other, "no port from ", setup.first_port, " to ", setup.last_port,
       " is free (btl_tcp_port_min_v4, btl_tcp_port_range_v4)");
}

File start_connecting(const IpAddress& address, uint16_t port) {
  File socket = socket_for(address);
  const SocketAddress peer = SocketAddress::at(address, port);
  if (connect(socket.descriptor(), &peer.any, sizeof peer) != 0 && errno != EINPROGRESS)
    fail_call(Fault::other, "connect a socket");
  return socket;
}

void set_option(const File& socket, int level, int name, int value) {
  if (setsockopt(socket.descriptor(), level, name, &value, sizeof value) != 0)
    fail_call(Fault::other, "set up a socket");
}

IpAddress local_address_of(const File& socket) { return ask(getsockname, socket).ip(); }
IpAddress peer_address_of(const File& socket) { return ask(getpeername, socket).ip(); }

void Epoll::control(int operation, const File& file, uint32_t events, Watcher& watcher) const {
  epoll_event event{events, {.ptr = &watcher}};
  if (epoll_ctl(descriptor(), operation, file.descriptor(), &event) != 0) fail_call(Fault::other, "watch a socket");
}

void Epoll::remove_and_close(File& file) const {
  epoll_ctl(descriptor(), EPOLL_CTL_DEL, file.descriptor(), nullptr);
  file = File();
}

int Epoll::dispatch() const {
  std::array<epoll_event, 16> ready;
  const int count = epoll_wait(descriptor(), ready.data(), ready.size(), 0);
  int events = 0;
  for (const epoll_event& event : std::span(ready).first(static_cast<size_t>(std::max(count, 0))))
    events += static_cast<Watcher*>(event.data.ptr)->serve();
  return events;
}

Ticker::Ticker() : timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC), "create a timer") {}

void Ticker::start() {
  if (std::exchange(is_running_, true)) return;
  const itimerspec once{{}, {0, std::nano::den / kPerSecond}};
  timerfd_settime(timer_.descriptor(), 0, &once, nullptr);
}

bool Ticker::take_tick() {
  uint64_t ticks = 0;
  if (read(timer_.descriptor(), &ticks, sizeof ticks) != sizeof ticks) return false;
  is_running_ = false;
  return true;
}

}  // namespace farside::tcp
