#include "btl/pml/pml_btl.hpp"

namespace farside {
namespace {

// Under the eager limit of Open MPI's TCP transport.
constexpr FrameLimits kLimits{.largest = 63 * kKiB, .batch = 32 * kKiB};
constexpr size_t kPostedReceives = 4;

}  // namespace

class PmlBtl::RankEndpoint final : public Endpoint {
 public:
  RankEndpoint(PmlBtl& btl, int rank) : Endpoint(kLimits), btl_(btl), rank_(rank) {}

  void send(MessagePtr message) override {
    message->flatten();
    btl_.queued_.push_back({rank_, std::move(message)});
    if (!on_progress_thread) btl_.post_queued();
  }

 private:
  PmlBtl& btl_;
  int rank_;
};

PmlBtl::PmlBtl(Receiver& receiver, std::unique_ptr<PointToPoint> point_to_point)
    : receiver_(receiver), point_to_point_(std::move(point_to_point)), incoming_(kPostedReceives) {
  for (Incoming& incoming : incoming_) incoming.buffer = std::make_unique_for_overwrite<std::byte[]>(kLimits.largest);
  // Only now, so that a lack of memory leaves no receive posted.
  for (Incoming& incoming : incoming_)
    incoming.handle = point_to_point_->receive_from_any({incoming.buffer.get(), kLimits.largest});
}

PmlBtl::~PmlBtl() {
  for (const Incoming& incoming : incoming_) point_to_point_->abandon(incoming.handle);
  for (const Outgoing& outgoing : posted_) point_to_point_->abandon(outgoing.handle);
}

Endpoint& PmlBtl::endpoint(int rank) {
  Ref<Endpoint>& endpoint = endpoints_[rank];
  if (!endpoint) endpoint = Ref<Endpoint>(new RankEndpoint(*this, rank));
  return *endpoint;
}

void PmlBtl::post_queued() {
  for (; !queued_.empty(); queued_.pop_front()) {
    Outgoing& outgoing = queued_.front();
    outgoing.handle = point_to_point_->send(outgoing.rank, outgoing.message->head());
    if (!point_to_point_->test(outgoing.handle)) posted_.push_back(std::move(outgoing));
  }
}

int PmlBtl::poll() {
  if (on_progress_thread) return 0;
  post_queued();
  auto events = static_cast<int>(
      posted_.remove_if([&](const Outgoing& outgoing) { return point_to_point_->test(outgoing.handle); }));
  for (size_t i = 0; i < kPostedReceives; ++i, ++events) {
    Incoming& incoming = incoming_[oldest_incoming_];
    const std::optional<size_t> length = point_to_point_->test(incoming.handle);
    if (!length) break;
    receiver_.receive({{incoming.buffer.get(), *length}, {}});
    incoming.handle = point_to_point_->receive_from_any({incoming.buffer.get(), kLimits.largest});
    oldest_incoming_ = (oldest_incoming_ + 1) % kPostedReceives;
  }
  return events;
}

}  // namespace farside
