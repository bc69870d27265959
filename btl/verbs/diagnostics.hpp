// The words for what happens to a connection.
#pragma once

#include <string>

#include "btl/verbs/event_channel.hpp"
#include "common/trace.hpp"

namespace farside::verbs {

// Reasons for a rejection, from the InfiniBand connection manager.
constexpr int kRejectedOnTimeout = 4;
constexpr int kRejectedWithoutListener = 8;
constexpr int kRejectedAsStale = 10;
constexpr int kRejectedByPeer = 28;

// "process 0x2a"
std::string name_process(uint64_t process);
// "process 0x2a at 192.0.2.1 port 4711"
std::string name_peer(uint64_t process, const SocketAddress& address);

std::string explain_unresolved(int error);
std::string explain_timeout();
std::string explain_refusal(const Refusal& refusal, uint64_t process_asked_for);
// For an event that ends an attempt to connect to `process` at `address`.
std::string explain_event(const ConnectionEvent& event, uint64_t process, const SocketAddress& address);
std::string explain_completion(ibv_wc_status status);

template <class... Parts>
void trace_connection(const Parts&... parts) {
  if (trace::enabled(trace::Topic::connect)) trace::line("verbs: ", parts...);
}

}  // namespace farside::verbs
