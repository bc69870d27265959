#include "osc/message/channel.hpp"

namespace farside {
namespace {

// Flow control keeps the requests and replies of a peer far below this.
constexpr size_t kMostEarly = 8 * size_t{kFlowWindow};

}  // namespace

void Channel::receive(const FrameHeader& header, Frame body) {
  if (header.sequence != next_sequence_) {
    if (early_bytes_ > kMostEarly) return;
    const auto [stored, is_new] = early_.try_emplace(uint32_t{header.sequence}, header, body);
    if (is_new) early_bytes_ += stored->second.bytes.size();
    return;
  }
  dispatch(header, body);
  while (const auto next = early_.extract(next_sequence_)) {
    early_bytes_ -= next.mapped().bytes.size();
    dispatch(next.mapped().header, next.mapped().body());
  }
}

std::byte* Channel::place_for(const FrameHeader& header, Bytes head, size_t payload) const {
  if (header.sequence != next_sequence_) return nullptr;
  if (header.kind == FrameKind::request || header.kind == FrameKind::request_with_receipt)
    return executor_.place_for(header, head, payload);
  return header.kind == FrameKind::reply && head.empty() ? outbox_.place_for(payload) : nullptr;
}

void Channel::dispatch(const FrameHeader& header, Frame body) {
  next_sequence_ = (next_sequence_ + 1) & kSequenceMask;
  switch (header.kind) {
    case FrameKind::request:
    case FrameKind::request_with_receipt:
      return executor_.on_request(header, body);
    case FrameKind::reply:
      return outbox_.on_reply(header, body);
    case FrameKind::refusal:
      return outbox_.on_refusal(body);
    default:
      return;
  }
}

}  // namespace farside
