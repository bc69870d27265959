#include "btl/verbs/queues.hpp"

#include <algorithm>

namespace farside::verbs {
namespace {

// One less than a power of two, since devices add an entry and then round up.
constexpr int kSendCompletions = 2047;
constexpr int kSendDepth = 128;
// No device reports its limit, so these are tried in turn.
constexpr std::array<uint32_t, 4> kInlineSizes{220, 92, 28, 0};

}  // namespace

CompletionQueue::CompletionQueue(const Device& device, ibv_comp_channel* channel, int entries)
    : queue_(own(
          library().ibv_create_cq(device.context(), std::min(entries, device.limits().max_cqe), nullptr, channel, 0),
          "create a completion queue")) {}

int CompletionQueue::fetch() {
  const int count = ibv_poll_cq(get(), kBatch, batch_.data());
  if (count < 0) fail(Fault::other, "verbs cannot poll a completion queue");
  return fetched_ = count;
}

bool CompletionQueue::arm() {
  // What came before the request signals nothing. A failure is left for drain() to report, as this must not throw.
  if (fetched_ > 0 || ibv_req_notify_cq(get(), 0) != 0) return false;
  const int count = ibv_poll_cq(get(), kBatch, batch_.data());
  fetched_ = std::max(count, 0);
  return count == 0;
}

Queues::Queues(Device& device)
    : device_(device),
      receives_(std::min({kMostReceives, device.limits().max_srq_wr, device.limits().max_cqe})),
      channel_(own(library().ibv_create_comp_channel(device.context()), "create a completion channel")),
      sent_(device, channel_.get(), kSendCompletions),
      received_(device, channel_.get(), receives_),
      frames_(device, receives_ * kFrameLimits.largest) {
  make_nonblocking(descriptor());
  ibv_srq_init_attr attributes{};
  attributes.attr.max_wr = receives_;
  attributes.attr.max_sge = 1;
  receive_queue_ = own(library().ibv_create_srq(device.domain(), &attributes), "create a shared receive queue");
  for (int i = 0; i < receives_; ++i)
    post_receives(std::array{RemoteAddress::of(frames_.data() + i * kFrameLimits.largest).value()});
}

int Queues::create_pair(rdma_cm_id* id, ibv_qp_cap& capacity) {
  ibv_qp_init_attr attributes{};
  attributes.send_cq = sent_.get();
  attributes.recv_cq = received_.get();
  attributes.srq = receive_queue_.get();
  attributes.qp_type = IBV_QPT_RC;
  attributes.cap = capacity;
  attributes.cap.max_send_sge = 1;
  const int result = library().rdma_create_qp(id, device_.domain(), &attributes);
  capacity = attributes.cap;
  return result;
}

SendLimits Queues::equip_sender(rdma_cm_id* id) {
  const uint32_t depth = std::min(kSendDepth, device_.limits().max_qp_wr);
  for (const uint32_t inline_bytes : kInlineSizes) {
    ibv_qp_cap capacity{};
    capacity.max_send_wr = depth;
    capacity.max_inline_data = inline_bytes;
    if (create_pair(id, capacity) == 0) return {depth, capacity.max_inline_data};
  }
  fail(Fault::other, "verbs cannot create a queue pair: ", explain_errno(errno));
}

void Queues::equip_receiver(rdma_cm_id* id) {
  ibv_qp_cap capacity{};
  capacity.max_send_wr = 1;
  check_call(create_pair(id, capacity), "create a queue pair");
}

void Queues::post_receives(std::span<const uint64_t> buffers) {
  std::array<ibv_sge, kMostReceives> pieces;
  std::array<ibv_recv_wr, kMostReceives> requests;
  ibv_recv_wr* first = nullptr;
  for (size_t i = 0; i < buffers.size(); ++i) {
    pieces[i] = {buffers[i], kFrameLimits.largest, static_cast<uint32_t>(frames_.local_key())};
    requests[i] = {buffers[i], first, &pieces[i], 1};
    first = &requests[i];
  }
  ibv_recv_wr* refused = nullptr;
  check(ibv_post_srq_recv(receive_queue_.get(), first, &refused), "post a receive");
}

int Queues::deliver(Receiver& receiver) {
  // Posting the buffers only afterwards bounds the loop.
  std::array<uint64_t, kMostReceives> used;
  size_t count = 0;
  const int frames = received_.drain([&](const ibv_wc& completion) {
    used[count++] = completion.wr_id;
    // Any other status means that the connection broke, which its sender learns and reports.
    if (completion.status == IBV_WC_SUCCESS)
      receiver.receive({{RemoteAddress(completion.wr_id).own_pointer(), completion.byte_len}, {}});
  });
  if (count > 0) post_receives({used.data(), count});
  return frames;
}

bool Queues::arm() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  while (library().ibv_get_cq_event(channel_.get(), &queue, &context) == 0) library().ibv_ack_cq_events(queue, 1);
  return sent_.arm() && received_.arm();
}

}  // namespace farside::verbs
