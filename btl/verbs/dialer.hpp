// The active side of a connection. Requests flow only from it to the acceptor, so two processes that connect to each
// other at once have nothing to settle, and a process connects to itself like to any other.
#pragma once

#include <functional>
#include <string>

#include "btl/verbs/queues.hpp"

namespace farside::verbs {

class Dialer final : private EventHandler {
 public:
  enum class State { unused, connecting, connected, failed };

  // For each step. It is long because a peer that computes without a progress thread answers late.
  static constexpr std::chrono::minutes kPatience{10};

  // `on_outcome` is called when the state has become `connected` or `failed`.
  Dialer(Port& port, const Contact& peer, std::function<void()> on_outcome)
      : port_(port), peer_(peer), on_outcome_(std::move(on_outcome)) {}
  Dialer(const Dialer&) = delete;
  Dialer& operator=(const Dialer&) = delete;
  ~Dialer() = default;

  // Tries the peer's addresses in turn, the closest first.
  void start();
  void check_deadline(Clock::time_point now);
  // For a connection that was established.
  void lose(const std::string& reason);
  // In any state. It does not call `on_outcome`.
  void give_up(std::string reason);
  // After this the device touches no buffer of this connection.
  void hang_up() { id_.reset(); }

  State state() const { return state_; }
  const std::string& failure() const { return failure_; }
  // Only when connected.
  ibv_qp* queue_pair() const { return id_->qp; }
  SendLimits limits() const { return limits_; }

 private:
  void handle(const ConnectionEvent& event) override;
  void take_next_step(const ConnectionEvent& event);
  void resolve_address();
  void request_connection();
  bool is_worth_retrying(const ConnectionEvent& event);
  void abandon_address(const std::string& reason);
  void settle(State outcome);
  SocketAddress& address() { return peer_.listeners[attempt_]; }
  std::string describe_path();

  Port& port_;
  Contact peer_;
  std::function<void()> on_outcome_;

  State state_ = State::unused;
  size_t attempt_ = 0;
  int retries_ = 0;  // For the present address.
  Clock::time_point step_began_;
  Owned<rdma_cm_id> id_;
  SendLimits limits_{};
  std::string failure_;
};

}  // namespace farside::verbs
