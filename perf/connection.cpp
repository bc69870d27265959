#include "connection.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <stdexcept>
#include <string>
#include <system_error>

#include "ranks.hpp"

namespace bench {

namespace {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int new_socket() { return checked(socket(AF_INET, SOCK_STREAM, 0), "socket"); }

sockaddr own_address(Connection::Route route) {
  char host[HOST_NAME_MAX + 1] = "127.0.0.1";
  if (route == Connection::Route::network) checked(gethostname(host, sizeof host), "gethostname");
  addrinfo wanted{};
  wanted.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host, nullptr, &wanted, &found); error != 0) {
    throw std::runtime_error(std::string(host) + ": " + gai_strerror(error));
  }
  const sockaddr address = *found->ai_addr;
  freeaddrinfo(found);
  return address;
}

int accept_origin(Connection::Route route) {
  const int listener = new_socket();
  sockaddr address = own_address(route);
  socklen_t length = sizeof address;
  checked(bind(listener, &address, length), "bind");
  checked(listen(listener, 1), "listen");
  checked(getsockname(listener, &address, &length), "getsockname");
  value_from(kTarget, address);
  // MPI may hold the address back until this rank calls it again.
  MPI_Barrier(MPI_COMM_WORLD);
  const int accepted = checked(accept(listener, nullptr, nullptr), "accept");
  close(listener);
  return accepted;
}

int connect_to_target() {
  const sockaddr address = value_from(kTarget, sockaddr{});
  MPI_Barrier(MPI_COMM_WORLD);
  const int connected = new_socket();
  checked(connect(connected, &address, sizeof address), "connect");
  return connected;
}

// Calls `move_from(offset)` until it has moved all bytes.
template <class Move>
void move_all(std::size_t bytes, const char* call, Move move_from) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t moved = move_from(done);
    if (moved > 0) {
      done += moved;
    } else if (moved == 0) {
      throw std::runtime_error("the other rank closed the connection");
    } else if (errno != EAGAIN && errno != EINTR) {
      checked(-1, call);
    }
  }
}

}  // namespace

Connection::Connection(Route route) : socket_(is_origin() ? connect_to_target() : accept_origin(route)) {
  const int on = 1;
  checked(setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
}

Connection::~Connection() { close(socket_); }

void Connection::send(const void* data, std::size_t bytes) const {
  move_all(bytes, "send", [&](std::size_t done) {
    return ::send(socket_, static_cast<const char*>(data) + done, bytes - done, MSG_DONTWAIT | MSG_NOSIGNAL);
  });
}

bool Connection::has_data() const {
  char first = 0;
  return recv(socket_, &first, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
}

void Connection::receive(void* data, std::size_t bytes) const {
  move_all(bytes, "recv", [&](std::size_t done) {
    return recv(socket_, static_cast<char*>(data) + done, bytes - done, MSG_DONTWAIT);
  });
}

}  // namespace bench
