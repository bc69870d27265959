#include "btl/shm/introductions.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cinttypes>
#include <cstdio>

#include "common/memory/descriptors.hpp"

namespace farside {
namespace {

struct Greeting {
  uint64_t password = 0;
  ShmCard card{0, 0, 0, 0, RemoteAddress(0), RemoteAddress(0), 0};
};

File make_socket() {
  const int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (descriptor < 0) fail_naming_limit("create a socket");
  return {descriptor, "create a socket"};
}

// For bind() and connect().
template <class Call>
bool at_name_of(const ShmCard& card, Call call, const File& socket) {
  sockaddr_un address{AF_UNIX, {}};
  const int length = std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "farside-%" PRIx64, card.socket);
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + static_cast<size_t>(length));
  return call(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address), size) == 0;
}

// As this process's namespaces number them.
ucred peer_of(const File& connection) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(connection.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

bool has_spoken(const File& connection) {
  pollfd readable{connection.descriptor(), POLLIN, 0};
  return poll(&readable, 1, 0) == 1;
}

}  // namespace

Introductions::Introductions(const ShmCard& own) : own_(own), listener_(make_socket()) {
  if (!at_name_of(own, bind, listener_) || listen(listener_.descriptor(), SOMAXCONN) != 0)
    fail_call(Fault::other, "listen for neighbours");
}

bool Introductions::give(const ShmCard& neighbour, const File& link) const {
  const File connection = make_socket();
  if (at_name_of(neighbour, connect, connection)) {
    if (peer_of(connection).uid != geteuid()) fail(Fault::shared, "a neighbour runs as another user");
    const Greeting greeting{neighbour.password, own_};
    if (send_descriptors(connection, std::as_bytes(std::span(&greeting, 1)), std::array{link.descriptor()}))
      return true;
  }
  // A user may have only `ulimit -n` descriptors under way.
  if (errno != EAGAIN && errno != ETOOMANYREFS) fail_call(Fault::shared, "reach a neighbour's socket");
  return false;
}

std::optional<Introductions::Caller> Introductions::take() {
  for (;;) {
    if (const auto spoken = std::ranges::find_if(silent_, has_spoken); spoken != silent_.end()) {
      const File connection = std::move(*spoken);
      silent_.erase(spoken);
      if (std::optional<Caller> caller = hear(connection)) return caller;
      continue;
    }
    const int descriptor = accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
    if (descriptor < 0 && errno == EAGAIN) return {};
    File connection(descriptor, "accept a neighbour");
    if (peer_of(connection).uid == geteuid()) silent_.push_back(std::move(connection));
  }
}

std::optional<Introductions::Caller> Introductions::hear(const File& connection) const {
  Greeting greeting;
  std::vector<File> links;
  const bool is_whole = receive_descriptors(connection, std::as_writable_bytes(std::span(&greeting, 1)), links, 0);
  if (!is_whole || links.size() != 1 || greeting.password != own_.password) return {};
  return Caller{greeting.card, std::move(links[0]), peer_of(connection).pid};
}

}  // namespace farside
