// What processes tell each other in order to connect.
#pragma once

#include <netinet/in.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "btl/message.hpp"

namespace farside::verbs {

// An IPv4 or IPv6 address with a port.
union SocketAddress {
  sockaddr_in6 v6;  // The longest comes first, so that {} clears all.
  sockaddr_in v4;
  sockaddr any;

  static SocketAddress of(const sockaddr& address);

  std::string host() const;
  uint16_t port() const;
  SocketAddress with_port(uint16_t port) const;
  // How many leading bits the hosts share; negative if the families differ.
  int closeness(const SocketAddress& other) const;
  // For a netmask: the length of its prefix.
  int bits_set() const;
};

using Token = std::array<uint64_t, 2>;

// The btl's address.
struct Contact {
  static constexpr size_t kMostListeners = 4;

  uint64_t process;
  Token token;  // A secret that only the job's processes learn.
  uint64_t listener_count;
  std::array<SocketAddress, kMostListeners> listeners;

  // Throws if the bytes are no contact.
  static Contact parse(Bytes address);
  Bytes bytes() const { return std::as_bytes(std::span(this, 1)); }
};

// Starts the private data of requests and refusals, and changes with their layout.
constexpr uint64_t kProtocol = 0x3130'6564'6973'7246;

struct ConnectionRequest {
  uint64_t protocol;
  uint64_t origin;
  uint64_t destination;
  Token token;
};
static_assert(sizeof(ConnectionRequest) <= 56, "the most that rdma_connect carries");

struct Refusal {
  enum class Reason : uint64_t { wrong_destination, wrong_token, duplicate, no_resources };

  uint64_t protocol;
  Reason reason;
  uint64_t listener;
  std::array<char, 120> detail;  // Where the listener is, or what it lacks.
};
static_assert(sizeof(Refusal) <= 148, "the most that rdma_reject carries");

}  // namespace farside::verbs
