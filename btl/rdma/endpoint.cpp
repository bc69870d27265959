#include "btl/rdma/endpoint.hpp"

#include <algorithm>

namespace farside::rdma {

void Piece::finish() {
  std::copy_n(bounce.get(), copy_back.size(), copy_back.data());
  let_go();
  *this = {};
}

void Piece::let_go() {
  message.reset();
  copy_back = {};
  count_down(std::exchange(tally, nullptr), borrows);
}

int QueuedEndpoint::Common::advance_backlog() {
  if (backlog.empty()) return 0;
  advancing.clear();
  advancing.swap(backlog);
  int events = 0;
  for (QueuedEndpoint* endpoint : advancing) {
    endpoint->is_in_backlog_ = false;
    events += endpoint->advance();
  }
  return events;
}

class QueuedEndpoint::Region final : public RemoteRegion {
 public:
  Region(QueuedEndpoint& endpoint, uint64_t key, uint64_t base, bool has_atomics)
      : RemoteRegion(has_atomics), endpoint_(endpoint), key_(key), base_(base) {}

 private:
  void submit(RdmaOperation operation) override {
    operation.remote -= base_;
    endpoint_.submit({operation, key_});
  }

  QueuedEndpoint& endpoint_;
  uint64_t key_;
  uint64_t base_;
};

std::unique_ptr<RemoteRegion> QueuedEndpoint::make_region(uint64_t key, uint64_t base, bool has_atomics) {
  return std::make_unique<Region>(*this, key, base, has_atomics);
}

void QueuedEndpoint::send(MessagePtr message) {
  if (message->size() > limits().largest) fail(Fault::other, "a frame of ", message->size(), " bytes is too long");
  submit({{Operation::Kind::send}, 0, std::move(message)});
}

// A waiting operation counts once in its tally, and each posted piece once more, since pieces complete in any order.
void QueuedEndpoint::submit(Operation operation) {
  if (!failure().empty()) return;
  count_up(waiting_.emplace_back(std::move(operation)).tally, true);
  note_submitted();
}

int QueuedEndpoint::advance() {
  const int events = post_waiting();
  if (!waiting_.empty()) enter_backlog();
  return events;
}

void QueuedEndpoint::enter_backlog() {
  if (!is_in_backlog_) common_.backlog.push_back(this);
  is_in_backlog_ = true;  // Only now, since that may throw.
}

// Frames always leave from a copy: libfabric cannot take a send back, and its peer may never accept it.
bool QueuedEndpoint::stage(Piece& piece, size_t longest, std::optional<size_t> longest_inline) {
  Operation& operation = waiting_.front();
  Message* message = operation.message.get();
  const size_t bytes = message ? message->size() : std::min(operation.local.size(), longest);
  if (!operation.pinned && operation.local.size() > common_.bounce.longest())
    operation.pinned = common_.cache.find_or_pin(operation.local, operation.fetches());

  if (operation.pinned && *operation.pinned) {
    piece.pinned = *operation.pinned;
    piece.data = operation.local.first(bytes);
    piece.local_key = piece.pinned->local_key();
  } else if (!operation.fetches() && longest_inline && bytes <= *longest_inline) {
    if (message) message->flatten();
    piece.data = message ? message->head() : operation.local.first(bytes);
  } else {
    const size_t copied = std::min(bytes, common_.bounce.longest());
    piece.bounce = common_.bounce.take(copied, bounce_share_);
    if (!piece.bounce) return false;
    piece.data = {piece.bounce.get(), copied};
    piece.local_key = common_.bounce.local_key();
    if (message) std::ranges::copy(message->payload(), std::ranges::copy(message->head(), piece.bounce.get()).out);
    if (operation.kind == Operation::Kind::write) std::memcpy(piece.bounce.get(), operation.local.data(), copied);
  }
  return true;
}

void QueuedEndpoint::commit(Piece& piece) {
  Operation& operation = waiting_.front();
  common_.counters.count(operation);
  piece.message = std::move(operation.message);
  if (piece.bounce && operation.fetches()) piece.copy_back = operation.local.first(piece.data.size());
  piece.borrows = operation.fetches() || piece.pinned;
  piece.tally = operation.tally;
  count_up(piece.tally, piece.borrows);
  if (!piece.message) operation.advance(piece.data.size());
  if (!operation.local.empty()) return;
  count_down(operation.tally, true);
  waiting_.pop_front();
}

void QueuedEndpoint::drop_waiting() {
  for (const Operation& operation : waiting_) count_down(operation.tally, true);
  waiting_.clear();
}

}  // namespace farside::rdma
