#include "btl/ofi/endpoint.hpp"

#include <algorithm>

#include "btl/rdma/tally.hpp"

namespace farside::ofi {
namespace {

constexpr size_t kMostPosted = 256;
// A peer gets only a part of the slots, since it may stall.
constexpr size_t kSharesOfSlots = 4;
constexpr std::chrono::seconds kTimeToCallClosed{1};

// Frames carry long data only where RDMA does not.
FrameLimits limits_of(const Port& port) {
  const size_t largest = std::min((port.has_rdma() ? 32 : 128) * kKiB, port.longest_message() / kKiB * kKiB);
  if (largest < 4 * Endpoint::kLongestBorrowingHead)
    fail(Fault::other, port.describe(), " sends at most ", port.longest_message(), " bytes");
  return {.largest = largest, .batch = largest / 4};
}

class OfiRegion final : public RemoteRegion {
 public:
  OfiRegion(OfiEndpoint& endpoint, RegionKey key) : endpoint_(endpoint), key_(key) {}

  void write(RemoteAddress to, Bytes from, RdmaTally& tally) override {
    submit(Operation::Kind::write, {const_cast<std::byte*>(from.data()), from.size()}, to, tally);
  }
  void read(RemoteAddress from, std::span<std::byte> to, RdmaTally& tally) override {
    submit(Operation::Kind::read, to, from, tally);
  }
  // libfabric does not say whether the NIC or the target's CPU would run an atomic.
  void fetch_add(RemoteAddress, uint64_t, uint64_t&, RdmaTally&) override { refuse_atomics(); }
  void compare_swap(RemoteAddress, uint64_t, uint64_t, uint64_t&, RdmaTally&) override { refuse_atomics(); }

 private:
  [[noreturn]] static void refuse_atomics() { fail(Fault::other, "btl/ofi has no NIC atomics"); }

  void submit(Operation::Kind kind, std::span<std::byte> local, RemoteAddress remote, RdmaTally& tally) {
    if (!local.empty()) endpoint_.submit({kind, {}, local, remote.value() - key_.base, key_.key, &tally});
  }

  OfiEndpoint& endpoint_;
  RegionKey key_;
};

uint64_t& counter_for(Operation::Kind kind, RdmaCounters& counters) {
  if (kind == Operation::Kind::send) return counters.sends;
  return kind == Operation::Kind::write ? counters.writes : counters.reads;
}

// Gives the caller back all that was theirs.
void let_go(Posted& posted) {
  posted.message.reset();
  posted.copy_back = {};
  rdma::count_down(std::exchange(posted.tally, nullptr), posted.borrows);
}

}  // namespace

Resources::Resources(const NetworkSetup& setup)
    : port(setup),
      limits(limits_of(port)),
      cache(port, port.has_rdma() ? setup.watch_unmaps : nullptr),
      slots(std::clamp(port.info().tx_attr->size, kSharesOfSlots, kMostPosted)) {
  for (Posted& slot : slots) spare_slots.push_back(&slot);
}

void OfiEndpoint::send(MessagePtr message) {
  if (message->size() > limits().largest) fail(Fault::other, "a frame of ", message->size(), " bytes is too long");
  submit({Operation::Kind::send, std::move(message)});
}

std::unique_ptr<RemoteRegion> OfiEndpoint::open_region(Bytes key) {
  RegionKey parsed{};
  if (key.size() != sizeof parsed) fail(Fault::other, "the peer's key is not one of btl/ofi");
  std::memcpy(&parsed, key.data(), sizeof parsed);
  return resources_.port.has_rdma() ? std::make_unique<OfiRegion>(*this, parsed) : nullptr;
}

// A waiting operation counts once in its tally, and each posted piece once more, since pieces complete in any order.
void OfiEndpoint::submit(Operation operation) {
  if (!failure().empty()) return;
  rdma::count_up(waiting_.emplace_back(std::move(operation)).tally, true);
  if (!is_in_backlog_) post_waiting();
}

int OfiEndpoint::advance() {
  is_in_backlog_ = false;
  return post_waiting();
}

int OfiEndpoint::post_waiting() {
  int count = 0;
  for (; !waiting_.empty() && post_piece(waiting_.front()); ++count) {
    if (!waiting_.front().local.empty()) continue;
    rdma::count_down(waiting_.front().tally, true);
    waiting_.pop_front();
  }
  if (!waiting_.empty()) {
    resources_.backlog.push_back(this);
    is_in_backlog_ = true;
  }
  return count;
}

// False if the piece has to wait, or the endpoint has failed.
bool OfiEndpoint::post_piece(Operation& operation) {
  if (resources_.spare_slots.empty() || posted_count_ >= resources_.slots.size() / kSharesOfSlots) return false;
  Posted& posted = *resources_.spare_slots.back();
  if (!stage(operation, posted)) return false;
  if (const ssize_t result = call_provider(operation.kind, posted)) {
    posted.bounce.reset();
    note_refusal(result);
    return false;
  }
  resources_.spare_slots.pop_back();
  ++posted_count_;
  ++counter_for(operation.kind, resources_.counters);
  has_connected_ = true;
  refused_since_.reset();

  posted.endpoint = this;
  posted.message = std::move(operation.message);
  if (operation.kind == Operation::Kind::send) return true;
  const size_t bytes = posted.local.iov_len;
  const bool is_read = operation.kind == Operation::Kind::read;
  posted.pinned = operation.pinned;
  if (posted.bounce && is_read) posted.copy_back = operation.local.first(bytes);
  posted.borrows = is_read || posted.pinned;
  posted.tally = operation.tally;
  rdma::count_up(posted.tally, posted.borrows);
  operation.local = operation.local.subspan(bytes);
  operation.remote += bytes;
  return true;
}

// Frames always leave from a copy: libfabric cannot take a send back, and its peer may never accept it.
bool OfiEndpoint::stage(Operation& operation, Posted& posted) {
  rdma::BouncePool& bounce = resources_.bounce;
  size_t bytes = operation.message ? operation.message->size()
                                   : std::min(operation.local.size(), resources_.port.longest_transfer());
  if (operation.local.size() > bounce.longest() && !std::exchange(operation.has_tried_pinning, true))
    operation.pinned = resources_.cache.find_or_pin(operation.local, operation.kind == Operation::Kind::read);

  if (operation.pinned) {
    posted.local = {operation.local.data(), bytes};
    posted.descriptor = reinterpret_cast<void*>(operation.pinned->local_key());
  } else {
    bytes = std::min(bytes, bounce.longest());
    posted.bounce = bounce.take(bytes, bounce_share_);
    if (!posted.bounce) return false;
    if (operation.message) rdma::copy_message(*operation.message, posted.bounce.get());
    if (operation.kind == Operation::Kind::write) std::memcpy(posted.bounce.get(), operation.local.data(), bytes);
    posted.local = {posted.bounce.get(), bytes};
    posted.descriptor = reinterpret_cast<void*>(bounce.local_key());
  }
  posted.remote = {operation.remote, bytes, operation.remote_key};
  return true;
}

ssize_t OfiEndpoint::call_provider(Operation::Kind kind, Posted& posted) {
  fid_ep* endpoint = resources_.port.endpoint();
  fi_context2* context = &posted;
  if (kind == Operation::Kind::send)
    return fi_send(endpoint, posted.local.iov_base, posted.local.iov_len, posted.descriptor, peer_, context);
  const fi_msg_rma transfer{&posted.local, &posted.descriptor, 1, peer_, &posted.remote, 1, context, 0};
  if (kind == Operation::Kind::read) return fi_readmsg(endpoint, &transfer, FI_COMPLETION);
  return fi_writemsg(endpoint, &transfer, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

// The providers on TCP do not report a closed connection. They try to make a new one, and have no room until then.
// Nothing else makes them refuse a peer's share of the slots.
void OfiEndpoint::note_refusal(ssize_t result) {
  if (result != -FI_EAGAIN)
    return abandon(text("libfabric reports: ", library().fi_strerror(static_cast<int>(-result))));
  if (!resources_.is_tcp || !has_connected_) return;
  if (!refused_since_) refused_since_ = resources_.now;
  if (resources_.now - *refused_since_ > kTimeToCallClosed) abandon("libfabric's TCP connection has closed");
}

// Long sends never complete once their connection has closed, and an empty frame finds that out.
void OfiEndpoint::knock_if_stuck() {
  const bool is_stuck = !std::exchange(has_completed_, false) && posted_count_ > 0;
  if (!is_stuck || !failure().empty() || refused_since_) return;
  if (waiting_.empty() || waiting_.front().message) waiting_.push_front({Operation::Kind::send});
  if (!is_in_backlog_) post_waiting();
}

void OfiEndpoint::complete(Posted& posted) {
  std::copy_n(posted.bounce.get(), posted.copy_back.size(), posted.copy_back.data());
  let_go(posted);
  posted.bounce.reset();
  posted.pinned = {};
  posted.endpoint = nullptr;
  resources_.spare_slots.push_back(&posted);
  --posted_count_;
  has_completed_ = true;
  ++resources_.counters.completions;
}

// RDMA on the caller's own buffer cannot be taken back. It counts down when the NIC finishes or times out.
void OfiEndpoint::abandon(std::string reason) {
  if (!failure().empty()) return;
  break_down(std::move(reason));
  for (const Operation& operation : waiting_) rdma::count_down(operation.tally, true);
  waiting_.clear();
  for (Posted& posted : resources_.slots) {
    if (posted.endpoint == this && !posted.pinned) let_go(posted);
  }
}

}  // namespace farside::ofi
