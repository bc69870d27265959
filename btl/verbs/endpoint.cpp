#include "btl/verbs/endpoint.hpp"

#include <algorithm>

#include "btl/rdma/tally.hpp"
#include "btl/verbs/diagnostics.hpp"

namespace farside::verbs {
namespace {

// The requests that are posted with one call. Only the last is signalled.
constexpr int kLongestChain = 16;

class VerbsRegion final : public RemoteRegion {
 public:
  VerbsRegion(VerbsEndpoint& endpoint, uint32_t key) : endpoint_(endpoint), key_(key) {}

  void write(RemoteAddress to, Bytes from, RdmaTally& tally) override {
    submit(IBV_WR_RDMA_WRITE, {const_cast<std::byte*>(from.data()), from.size()}, to, tally);
  }
  void read(RemoteAddress from, std::span<std::byte> to, RdmaTally& tally) override {
    submit(IBV_WR_RDMA_READ, to, from, tally);
  }
  void fetch_add(RemoteAddress word, uint64_t addend, uint64_t& before, RdmaTally& tally) override {
    submit(IBV_WR_ATOMIC_FETCH_AND_ADD, std::as_writable_bytes(std::span(&before, 1)), word, tally, addend);
  }
  void compare_swap(RemoteAddress word, uint64_t expected, uint64_t desired, uint64_t& before,
                    RdmaTally& tally) override {
    submit(IBV_WR_ATOMIC_CMP_AND_SWP, std::as_writable_bytes(std::span(&before, 1)), word, tally, expected, desired);
  }

 private:
  void submit(ibv_wr_opcode opcode, std::span<std::byte> local, RemoteAddress remote, RdmaTally& tally,
              uint64_t compare_or_add = 0, uint64_t swap = 0) {
    if (!local.empty()) endpoint_.submit({opcode, local, remote.value(), key_, &tally, compare_or_add, swap});
  }

  VerbsEndpoint& endpoint_;
  uint32_t key_;
};

bool fetches(ibv_wr_opcode opcode) { return opcode != IBV_WR_SEND && opcode != IBV_WR_RDMA_WRITE; }

uint64_t& counter_for(ibv_wr_opcode opcode, RdmaCounters& counters) {
  if (opcode == IBV_WR_SEND) return counters.sends;
  if (opcode == IBV_WR_RDMA_WRITE) return counters.writes;
  return opcode == IBV_WR_RDMA_READ ? counters.reads : counters.atomics;
}

void aim(ibv_send_wr& request, const Operation& operation) {
  request.opcode = operation.opcode;
  if (operation.opcode == IBV_WR_RDMA_WRITE || operation.opcode == IBV_WR_RDMA_READ) {
    request.wr.rdma = {operation.remote, operation.remote_key};
  } else if (operation.opcode != IBV_WR_SEND) {
    request.wr.atomic = {operation.remote, operation.compare_or_add, operation.swap, operation.remote_key};
  }
}

}  // namespace

Resources::Resources(const NetworkSetup& setup)
    : process(setup.process),
      device(channel, setup.device, setup.job.index_on_host),
      cache(device, setup.watch_unmaps) {}

VerbsEndpoint::VerbsEndpoint(Resources& resources, const Contact& peer)
    : NetworkEndpoint(kFrameLimits),
      resources_(resources),
      dialer_(resources.channel, resources.device, resources.queues, resources.process, peer, [this] {
        enter_backlog();
        resources_.needs_poll = true;
      }) {}

void VerbsEndpoint::send(MessagePtr message) {
  if (message->size() > limits().largest) fail(Fault::other, "a frame of ", message->size(), " bytes is too long");
  submit({.opcode = IBV_WR_SEND, .message = std::move(message)});
}

void VerbsEndpoint::abandon(std::string reason) {
  if (!failure().empty()) return;
  dialer_.give_up(std::move(reason));
  drop_everything();
}

std::unique_ptr<RemoteRegion> VerbsEndpoint::open_region(Bytes key) {
  uint32_t remote_key = 0;
  if (key.size() != sizeof remote_key) fail(Fault::other, "the peer's key is not one of btl/verbs");
  std::memcpy(&remote_key, key.data(), sizeof remote_key);
  return std::make_unique<VerbsRegion>(*this, remote_key);
}

void VerbsEndpoint::submit(Operation operation) {
  if (!failure().empty()) return;
  const bool is_large = operation.local.size() > kFrameLimits.largest;
  rdma::count_up(waiting_.emplace_back(std::move(operation)).tally, true);
  if (dialer_.state() == Dialer::State::unused) dialer_.start();
  if (dialer_.state() != Dialer::State::connected) return;
  // Small operations gather into a chain while a completion is due, which brings the poll that posts them.
  if (posted_.empty() || is_large || waiting_.size() >= kLongestChain) post_waiting();
  if (!waiting_.empty()) enter_backlog();
}

void VerbsEndpoint::enter_backlog() {
  if (!std::exchange(is_in_backlog_, true)) resources_.backlog.push_back(this);
}

int VerbsEndpoint::advance() {
  is_in_backlog_ = false;
  if (dialer_.state() == Dialer::State::failed) {
    drop_everything();
    return 1;
  }
  const int posted = post_waiting();
  if (!waiting_.empty()) enter_backlog();
  return posted;
}

int VerbsEndpoint::post_waiting() {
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
    Operation& operation = waiting_.front();
    ibv_send_wr& request = requests[length] = {};
    Posted posted;
    if (!stage(operation, request, pieces[length], posted)) break;
    request.wr_id = reinterpret_cast<uint64_t>(this);
    if (length > 0) requests[length - 1].next = &request;
    ++length;
    --resources_.credits;
    ++counter_for(operation.opcode, resources_.counters);

    if (operation.local.empty()) {
      posted.message = std::move(operation.message);
      posted.tally = operation.tally;
      if (posted.tally && !posted.borrows) --posted.tally->borrowing;
      waiting_.pop_front();
    }
    posted_.push_back(std::move(posted));
  }
  if (length == 0) return 0;

  requests[length - 1].send_flags |= IBV_SEND_SIGNALED;
  posted_.back().is_signalled = true;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(dialer_.queue_pair(), requests.data(), &refused))
    dialer_.lose("cannot post a request: " + explain_errno(error));
  return length;
}

// Takes the next piece off the operation, unless that has to wait for a bounce buffer.
bool VerbsEndpoint::stage(Operation& operation, ibv_send_wr& request, ibv_sge& piece, Posted& posted) {
  const bool is_fetch = fetches(operation.opcode);
  Message* message = operation.message.get();
  size_t bytes = message ? message->size() : std::min(operation.local.size(), resources_.device.longest_message());
  std::byte* data = operation.local.data();
  uint64_t key = 0;
  if (!operation.pinned && operation.local.size() > kFrameLimits.largest)
    operation.pinned = resources_.cache.find_or_pin(operation.local, is_fetch);

  if (operation.pinned && *operation.pinned) {
    posted.pinned = *operation.pinned;
    key = posted.pinned->local_key();
  } else if (!is_fetch && bytes <= dialer_.limits().inline_bytes) {
    request.send_flags = IBV_SEND_INLINE;
    if (message) {
      message->flatten();
      data = message->head().data();
    }
  } else {
    bytes = std::min(bytes, kFrameLimits.largest);
    posted.bounce = resources_.bounce.take(bytes, bounce_share_);
    if (!posted.bounce) return false;
    data = posted.bounce.get();
    key = resources_.bounce.local_key();
    if (message) {
      rdma::copy_message(*message, data);
    } else if (is_fetch) {
      posted.copy_back = operation.local.first(bytes);
    } else {
      std::memcpy(data, operation.local.data(), bytes);
    }
  }

  piece = {reinterpret_cast<uint64_t>(data), static_cast<uint32_t>(bytes), static_cast<uint32_t>(key)};
  request.sg_list = &piece;
  request.num_sge = bytes == 0 ? 0 : 1;  // To some devices a length of zero means 2 GiB.
  aim(request, operation);
  posted.borrows = is_fetch || posted.pinned;
  if (!message) {
    operation.local = operation.local.subspan(bytes);
    operation.remote += bytes;
  }
  return true;
}

void VerbsEndpoint::complete(const ibv_wc& completion) {
  VerbsEndpoint& endpoint = *reinterpret_cast<VerbsEndpoint*>(completion.wr_id);
  ++endpoint.resources_.counters.completions;
  if (!endpoint.failure().empty()) return;
  if (completion.status == IBV_WC_SUCCESS) {
    endpoint.retire_chain();
  } else {
    endpoint.dialer_.lose(explain_completion(completion.status));
  }
}

// Requests complete in order, so a signalled one vouches for those before it.
void VerbsEndpoint::retire_chain() {
  for (bool was_last = false; !was_last; posted_.pop_front()) {
    const Posted& posted = posted_.front();
    std::copy_n(posted.bounce.get(), posted.copy_back.size(), posted.copy_back.data());
    rdma::count_down(posted.tally, posted.borrows);
    ++resources_.credits;
    was_last = posted.is_signalled;
  }
}

void VerbsEndpoint::drop_everything() {
  dialer_.hang_up();
  break_down(dialer_.failure());
  for (const Posted& posted : posted_) rdma::count_down(posted.tally, posted.borrows);
  for (const Operation& operation : waiting_) rdma::count_down(operation.tally, true);
  resources_.stranded_credits += posted_.size();
  resources_.needs_poll = true;  // Others may wait for what this held.
  posted_.clear();
  waiting_.clear();
}

}  // namespace farside::verbs
