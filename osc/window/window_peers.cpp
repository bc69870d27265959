// A window's peers: their routes and channels, and the steps that all kinds of epoch share.
#include "osc/window/window.hpp"

namespace farside {

namespace {

[[noreturn, gnu::noinline]] void throw_refusal(std::optional<Error>& refusal) { throw *std::exchange(refusal, {}); }

}  // namespace

Route Window::route_to(int rank, std::vector<Ref<Segment>>& segments) const {
  const Record& record = records_[rank];
  PeerMapper mapper(memory_, records_, rank, segments);
  return farside::route_to(record, team_->relation_to(rank, record.state_key_length > 0), policy_, mapper);
}

Peer& Window::peer(int rank) {
  if (static_cast<uint32_t>(rank) >= size_) fail(Fault::rank, "rank ", rank, " is not among the window's ", size_);
  Peer* known = fast_->shortcut(rank).peer;
  return known ? *known : make_peer(rank);
}

[[gnu::noinline]] Peer& Window::make_peer(int rank) {
  std::vector<Ref<Segment>> segments;
  const Route route = route_to(rank, segments);
  const auto* mapped = std::get_if<Mapped>(&route.path);
  const auto* cross = std::get_if<CrossMemory>(&route.path);
  StateRegion* state = mapped ? &mapped->state : nullptr;
  if (cross) state = &cross->state;
  const Locking without_nic = state ? Locking::cpu : Locking::message;
  const Ref<Peer> peer =
      make_ref<Peer>(rank, route, std::move(segments), state, nic_locks_ ? Locking::nic : without_nic);

  Shortcut& shortcut = fast_->shortcut(rank);
  if (state) shortcut.accumulate_lock = &state->accumulate_lock;
  if (state && policy_.flavor == Flavor::dynamic) shortcut.detaches = &state->regions.detaches;
  shortcut.unit = route.unit;
  if (mapped) {
    shortcut.memory = mapped->memory;
    shortcut.prepare(route.memory.size);
  }
  if (!team_->shares_memory_with(rank)) peer->distant_exposure = std::make_unique<Pairing>();
  peer->exposure = peer->distant_exposure ? peer->distant_exposure.get() : &state_->pairing(team_->slot_of(rank));
  return *(shortcut.peer = peers_.emplace_back(peer).get());
}

Channel& Window::channel(Peer& peer) {
  if (!peer.channel) {
    const Link link(engine_.agenda(), team_->endpoint(peer.rank), token_, static_cast<uint32_t>(team_->rank()));
    const Record* stand_in = records_.stand_in_for(peer.rank);
    const Record& own = stand_in ? *stand_in : records_[team_->rank()];
    peer.channel = std::make_unique<Channel>(link, *exposure_, *peer.exposure, KnownAs{own.state, own.memory.start});
    with_channel_.push_back(&peer);
  }
  return *peer.channel;
}

void Window::receive(const FrameHeader& header, Frame body) {
  if (header.source >= size_ || static_cast<int>(header.source) == team_->rank()) return;
  if (records_.empty()) {
    early_frames_.emplace_back(header, body);
  } else if (uses_messages_) {
    Peer& sender = peer(static_cast<int>(header.source));
    sender.silent_watches = 0;
    if (header.kind == FrameKind::ping || header.kind == FrameKind::pong) {
      receive_note(sender, header.kind, FrameReader(body).read<HealthNote>().value_or(HealthNote{}));
    } else if (header.kind != FrameKind::gate) {
      channel(sender).receive(header, body);
    } else if (const std::optional<GateNote> note = FrameReader(body).read<GateNote>()) {
      gate_->receive(sender.rank, *note);
    }
  }
}

std::byte* Window::place_for(const FrameHeader& header, Bytes head, size_t payload) const noexcept {
  const Peer* sender = header.source < size_ ? fast_->shortcut(static_cast<int>(header.source)).peer : nullptr;
  return sender && sender->channel ? sender->channel->place_for(header, head, payload) : nullptr;
}

Outbox& Window::outbox_with_room(Guard& guard, Peer& peer) {
  Outbox& outbox = channel(peer).outbox();
  require_whole();
  await(guard, "the receipts", &peer, [&] { return outbox.has_room(); });
  return outbox;
}

void Window::signal(Guard& guard, Peer& peer, Action action, uint32_t argument) {
  outbox_with_room(guard, peer).signal(action, argument, peer.route.state.value());
}

void Window::await_mark(Guard& guard, Peer& peer, uint64_t mark) {
  const Outbox& outbox = peer.channel->outbox();
  if (!outbox.has_reached(mark)) ++counts_for(peer)[Counter::round_trips];
  await(guard, "the flush", &peer, [&] { return outbox.has_reached(mark); });
  require_whole();  // Fetched data may have been dropped.
}

// After this, the peer gets what was shipped even if this process never polls again.
void Window::await_sent(Guard& guard, Peer& peer) {
  const Outbox& outbox = peer.channel->outbox();
  await(guard, "the attention", &peer, [&] { return outbox.unsent().messages == 0; });
  if (!is_closing_) require_alive(peer, peer.channel->endpoint());  // A broken endpoint drops its messages.
}

void Window::note_unflushed(Peer& peer) {
  unflushed_.add(peer);
  fast_->set_flush_is_trivial(false);
}

void Window::update_flush_is_trivial() {
  const bool passive = access_ == Access::lock || access_ == Access::lock_all;
  fast_->set_flush_is_trivial(passive && unflushed_.empty() && !counts_everything_);
}

void Window::close_access(Peer& peer) {
  fast_->shortcut(peer.rank).close();
  peer.epoch = {};
  peer.direct_calls = 0;
  ++peer.epochs_closed;
  touched_.remove(peer);
  if (!peer.channel) return;
  unflushed_.remove(peer);
  collect_refusal(peer);
}

[[gnu::noinline]] void Window::collect_refusal(Peer& peer) {
  const std::optional<Refusal> refusal = peer.channel->outbox().take_refusal();
  if (!refusal || refusal_) return;
  peer.proven.clear();
  if (refusal->reason == Refusal::Reason::out_of_range) {
    refusal_.emplace(Fault::range,
                     text("the ", refusal->bytes, " bytes at displacement ", RemoteAddress(refusal->address),
                          " are not attached to the window at target ", peer.rank));
  } else if (refusal->reason == Refusal::Reason::device_failed) {
    refusal_.emplace(Fault::other, text("the accelerator of target ", peer.rank, " cannot copy the window's memory"));
  } else {
    refusal_.emplace(Fault::other, text("target ", peer.rank, " could not make sense of a message"));
  }
}

void Window::report_refusal() {
  if (refusal_) [[unlikely]]
    throw_refusal(refusal_);
}

}  // namespace farside
