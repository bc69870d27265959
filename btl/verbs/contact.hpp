// What processes tell each other in order to connect.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "btl/ip.hpp"
#include "btl/message.hpp"

namespace farside::verbs {

using Token = std::array<uint64_t, 2>;

// The btl's address.
struct Contact {
  static constexpr size_t kMostListeners = 4;

  uint64_t process;
  Token token;  // A secret that only the job's processes learn.
  uint64_t listener_count;
  std::array<SocketAddress, kMostListeners> listeners;

  // Throws if the bytes are no contact.
  static Contact parse(Bytes address) {
    Contact contact{};
    if (address.size() == sizeof contact) std::memcpy(&contact, address.data(), sizeof contact);
    if (contact.listener_count == 0 || contact.listener_count > kMostListeners)
      fail(Fault::other, "the peer's address is not one of btl/verbs");
    return contact;
  }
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
