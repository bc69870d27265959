#include "btl/ofi/endpoint.hpp"

#include <algorithm>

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

}  // namespace

Resources::Resources(const NetworkSetup& setup)
    : port(setup),
      limits(limits_of(port)),
      common{{port, limits.largest}, {port, port.has_rdma() ? setup.watch_unmaps : nullptr}},
      slots(std::clamp(port.info().tx_attr->size, kSharesOfSlots, kMostPosted)) {
  for (Posted& slot : slots) spare_slots.push_back(&slot);
}

std::unique_ptr<RemoteRegion> OfiEndpoint::open_region(Bytes key) {
  const RegionKey parsed = OfiRegistration::parse(key, "ofi");
  return resources_.port.has_rdma() ? make_region(parsed.key, parsed.base, false) : nullptr;
}

void OfiEndpoint::note_submitted() {
  if (!is_in_backlog_) advance();
}

int OfiEndpoint::post_waiting() {
  std::vector<Posted*>& spare = resources_.spare_slots;
  int count = 0;
  for (; !waiting_.empty() && !spare.empty() && posted_count_ < resources_.slots.size() / kSharesOfSlots; ++count) {
    Posted& posted = *spare.back();
    if (!stage(posted, resources_.port.longest_transfer(), {})) break;
    if (const ssize_t result = call_provider(waiting_.front(), posted)) {
      posted.finish();
      note_refusal(result);
      break;
    }
    spare.pop_back();
    ++posted_count_;
    has_connected_ = true;
    refused_since_.reset();
    posted.endpoint = this;
    commit(posted);
  }
  return count;
}

ssize_t OfiEndpoint::call_provider(const rdma::Operation& operation, Posted& posted) {
  fid_ep* endpoint = resources_.port.endpoint();
  fi_context2* context = &posted;
  posted.local = {posted.data.data(), posted.data.size()};
  posted.descriptor = reinterpret_cast<void*>(posted.local_key);
  if (operation.kind == RdmaOperation::Kind::send)
    return fi_send(endpoint, posted.data.data(), posted.data.size(), posted.descriptor, peer_, context);
  posted.remote = {operation.remote, posted.data.size(), operation.remote_key};
  const fi_msg_rma transfer{&posted.local, &posted.descriptor, 1, peer_, &posted.remote, 1, context, 0};
  if (operation.fetches()) return fi_readmsg(endpoint, &transfer, FI_COMPLETION);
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
  if (waiting_.empty() || waiting_.front().message) waiting_.push_front({{RdmaOperation::Kind::send}});
  note_submitted();
}

void OfiEndpoint::complete(Posted& posted) {
  posted.finish();
  posted.endpoint = nullptr;
  resources_.spare_slots.push_back(&posted);
  --posted_count_;
  has_completed_ = true;
  ++resources_.common.counters.completions;
}

// RDMA on the caller's own buffer cannot be taken back. It counts down when the NIC finishes or times out.
void OfiEndpoint::abandon(std::string reason) {
  if (!failure().empty()) return;
  break_down(std::move(reason));
  drop_waiting();
  for (Posted& posted : resources_.slots) {
    if (posted.endpoint == this && !posted.pinned) posted.let_go();
  }
}

}  // namespace farside::ofi
