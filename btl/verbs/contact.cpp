#include "btl/verbs/contact.hpp"

#include <arpa/inet.h>

#include <bit>
#include <cstring>

#include "common/error.hpp"

namespace farside::verbs {
namespace {

bool is_v4(const SocketAddress& address) { return address.any.sa_family == AF_INET; }

Bytes host_bytes(const SocketAddress& address) {
  if (is_v4(address)) return std::as_bytes(std::span(&address.v4.sin_addr, 1));
  return std::as_bytes(std::span(&address.v6.sin6_addr, 1));
}

}  // namespace

SocketAddress SocketAddress::of(const sockaddr& address) {
  SocketAddress copy{};
  std::memcpy(&copy, &address, address.sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in));
  return copy;
}

std::string SocketAddress::host() const {
  std::array<char, INET6_ADDRSTRLEN> name{};
  return inet_ntop(any.sa_family, host_bytes(*this).data(), name.data(), name.size()) ? name.data() : "no address";
}

uint16_t SocketAddress::port() const { return ntohs(is_v4(*this) ? v4.sin_port : v6.sin6_port); }

SocketAddress SocketAddress::with_port(uint16_t port) const {
  SocketAddress copy = *this;
  (is_v4(copy) ? copy.v4.sin_port : copy.v6.sin6_port) = htons(port);
  return copy;
}

int SocketAddress::closeness(const SocketAddress& other) const {
  if (any.sa_family != other.any.sa_family) return -1;
  const Bytes own = host_bytes(*this);
  const Bytes theirs = host_bytes(other);
  int bits = 0;
  for (size_t i = 0; i < own.size(); ++i) {
    bits += std::countl_zero(std::to_integer<uint8_t>(own[i] ^ theirs[i]));
    if (own[i] != theirs[i]) break;
  }
  return bits;
}

int SocketAddress::bits_set() const {
  int bits = 0;
  for (const std::byte byte : host_bytes(*this)) bits += std::popcount(std::to_integer<uint8_t>(byte));
  return bits;
}

Contact Contact::parse(Bytes address) {
  Contact contact{};
  if (address.size() == sizeof contact) std::memcpy(&contact, address.data(), sizeof contact);
  if (contact.listener_count == 0 || contact.listener_count > kMostListeners)
    fail(Fault::other, "the peer's address is not one of btl/verbs");
  return contact;
}

}  // namespace farside::verbs
