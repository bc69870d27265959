#include "btl/verbs/endpoint.hpp"

#include "btl/verbs/diagnostics.hpp"

namespace farside::verbs {
namespace {

// The requests that are posted with one call. Only the last is signalled.
constexpr int kLongestChain = 16;

void aim(ibv_send_wr& request, const rdma::Operation& operation) {
  constexpr std::array kOpcodes{IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
                                IBV_WR_ATOMIC_CMP_AND_SWP};
  const auto key = static_cast<uint32_t>(operation.remote_key);
  request.opcode = kOpcodes[static_cast<size_t>(operation.kind)];
  request.wr.rdma = {operation.remote, key};
  if (operation.is_atomic()) request.wr.atomic = {operation.remote, operation.compare_or_add, operation.swap, key};
}

}  // namespace

VerbsEndpoint::VerbsEndpoint(Resources& resources, const Contact& peer)
    : QueuedEndpoint(resources.common, kFrameLimits), resources_(resources), dialer_(resources, peer, [this] {
        enter_backlog();
        resources_.needs_poll = true;
      }) {}

void VerbsEndpoint::abandon(std::string reason) {
  if (!failure().empty()) return;
  dialer_.give_up(std::move(reason));
  drop_everything();
}

void VerbsEndpoint::note_submitted() {
  const bool is_large = waiting_.back().local.size() > kFrameLimits.largest;
  if (dialer_.state() == Dialer::State::unused) dialer_.start();
  if (dialer_.state() != Dialer::State::connected) return;
  // Small operations gather into a chain while a completion is due, which brings the poll that posts them.
  if (posted_.empty() || is_large || waiting_.size() >= kLongestChain) post_waiting();
  if (!waiting_.empty()) enter_backlog();
}

int VerbsEndpoint::post_waiting() {
  if (dialer_.state() == Dialer::State::failed) {
    drop_everything();
    return 1;
  }
  int total = 0;
  for (int length = kLongestChain; length == kLongestChain && dialer_.state() == Dialer::State::connected;) {
    length = post_chain();
    total += length;
  }
  return total;
}

int VerbsEndpoint::post_chain() {
  std::array<ibv_send_wr, kLongestChain> requests;
  std::array<ibv_sge, kLongestChain> pieces;
  int length = 0;
  while (length < kLongestChain && !waiting_.empty() && posted_.size() < dialer_.limits().depth &&
         resources_.credits > 0) {
    Posted posted;
    if (!stage(posted, resources_.device.longest_message(), dialer_.limits().inline_bytes)) break;
    pieces[length] = {reinterpret_cast<uint64_t>(posted.data.data()), static_cast<uint32_t>(posted.data.size()),
                      static_cast<uint32_t>(posted.local_key)};
    ibv_send_wr& request = requests[length] = {};
    request.wr_id = reinterpret_cast<uint64_t>(this);
    request.sg_list = &pieces[length];
    request.num_sge = posted.data.empty() ? 0 : 1;  // To some devices a length of zero means 2 GiB.
    if (!posted.bounce && !posted.pinned) request.send_flags = IBV_SEND_INLINE;
    aim(request, waiting_.front());
    if (length > 0) requests[length - 1].next = &request;
    ++length;
    --resources_.credits;
    commit(posted_.emplace_back(std::move(posted)));
  }
  if (length == 0) return 0;

  requests[length - 1].send_flags |= IBV_SEND_SIGNALED;
  posted_.back().is_signalled = true;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(dialer_.queue_pair(), requests.data(), &refused))
    dialer_.lose("cannot post a request: " + explain_errno(error));
  return length;
}

void VerbsEndpoint::complete(const ibv_wc& completion) {
  VerbsEndpoint& endpoint = *reinterpret_cast<VerbsEndpoint*>(completion.wr_id);
  ++endpoint.resources_.common.counters.completions;
  if (!endpoint.failure().empty()) return;
  if (completion.status != IBV_WC_SUCCESS) return endpoint.dialer_.lose(explain_completion(completion.status));
  // Requests complete in order, so a signalled one vouches for those before it.
  for (bool was_last = false; !was_last; endpoint.posted_.pop_front()) {
    endpoint.posted_.front().finish();
    ++endpoint.resources_.credits;
    was_last = endpoint.posted_.front().is_signalled;
  }
}

void VerbsEndpoint::drop_everything() {
  dialer_.hang_up();
  break_down(dialer_.failure());
  for (Posted& posted : posted_) posted.let_go();
  drop_waiting();
  resources_.stranded_credits += posted_.size();
  resources_.needs_poll = true;  // Others may wait for what this held.
  posted_.clear();
}

}  // namespace farside::verbs
