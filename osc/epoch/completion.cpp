#include "osc/epoch/completion.hpp"

namespace farside {

Completion::~Completion() {
  if (!queue_) return;
  const Guard guard(peers_.team().engine());
  queue_.reset();
}

void Completion::open_queue() noexcept {
  Engine& engine = peers_.team().engine();
  const auto open = [&] {
    if (!queue_) queue_ = std::make_unique<AccumulateQueue>(engine);
    queue_->open();
  };
  if (engine.settings().progress_thread && !attempt(open)) epochs_.use_queue(*queue_);
}

Outbox& Completion::outbox_with_room(Guard& guard, Peer& peer) {
  Outbox& outbox = peers_.channel(peer).outbox();
  health_.throw_if_peer_lost();
  health_.await(guard, Wait::For::room, &peer, [&] { return outbox.has_room(); });
  return outbox;
}

[[gnu::noinline]] Outbox& Completion::outbox_for(Guard& guard, Peer& peer) {
  Outbox& outbox = outbox_with_room(guard, peer);
  if (!std::exchange(peer.outstanding.messaged, true) && epochs_.kind() == EpochKind::start &&
      epochs_.stage(peer.rank) != Stage::admitted)
    outbox.signal(Action::await_post, 0, peer.route.state.value());
  note_unflushed(peer);
  return outbox;
}

void Completion::note_unflushed(Peer& peer) {
  if (is_unflushed(peer)) return;
  peers_.channel(peer);
  unflushed_.push_back(&peer);
  peer.outstanding.place = unflushed_.size();
  epochs_.set_has_unflushed(true);
}

void Completion::note_flushed(Peer& peer) {
  if (!is_unflushed(peer)) return;
  unflushed_[peer.outstanding.place - 1] = unflushed_.back();
  unflushed_.back()->outstanding.place = peer.outstanding.place;
  unflushed_.pop_back();
  peer.outstanding.place = 0;
  epochs_.set_has_unflushed(!unflushed_.empty());
}

void Completion::await_mark(Guard& guard, Peer& peer, uint64_t mark) {
  const Outbox& outbox = peer.channel->outbox();
  if (!outbox.has_reached(mark)) observer_.count(peer, Counter::round_trips);
  health_.await(guard, Wait::For::flush, &peer, [&] { return outbox.has_reached(mark); });
  health_.throw_if_peer_lost();  // Fetched data may have been dropped.
}

void Completion::await_sent(Guard& guard, Peer& peer) {
  health_.await(guard, Wait::For::send, &peer, [&] { return peer.channel->outbox().unsent().messages == 0; });
  health_.check_endpoint(peer, peer.channel->endpoint());
}

void Completion::await_rdma(Guard& guard, Peer& peer, Level level) {
  if (!peer.rdma) return;
  if (peer.rdma->has_outstanding(level)) {
    observer_.count(peer, Counter::round_trips);
    const Health::Timer timer(health_, &peer);
    // It ends by itself, and must: an atomic's result lies on the caller's stack.
    guard.wait_until([&] { return !peer.rdma->has_outstanding(level); });
  }
  health_.check_endpoint(peer, peer.rdma->endpoint);
}

uint64_t Completion::begin_flush(Guard& guard, Peer& peer, Level level) {
  Outbox& outbox = peer.channel->outbox();
  health_.await(guard, Wait::For::room, &peer, [&] { return !outbox.is_in_transfer(); });
  return level == Level::remote ? outbox.flush() : outbox.flush_local();
}

void Completion::end_flush(Guard& guard, Peer& peer, uint64_t mark, Level level) {
  const Outbox& outbox = peer.channel->outbox();
  await_mark(guard, peer, mark);
  if (level == Level::local)
    health_.await(guard, Wait::For::send, &peer, [&] { return outbox.unsent().borrowing == 0; });
  await_rdma(guard, peer, level);
  if (level == Level::remote || !peer.rdma) peer.outstanding.direct_calls = 0;
  if (outbox.is_idle() && !(peer.rdma && peer.rdma->has_outstanding(Level::remote))) note_flushed(peer);
  collect_refusal(peer);
}

void Completion::flush(Guard& guard, Peer& peer, Level level) {
  if (is_unflushed(peer)) end_flush(guard, peer, begin_flush(guard, peer, level), level);
}

// On a copy, because other threads run while this one waits.
void Completion::flush_all(Guard& guard, Level level) {
  std::vector<std::pair<Peer*, uint64_t>> flushes;
  for (Peer* peer : unflushed_) flushes.emplace_back(peer, 0);
  for (auto& [peer, mark] : flushes) mark = begin_flush(guard, *peer, level);
  for (const auto& [peer, mark] : flushes) end_flush(guard, *peer, mark, level);
}

void Completion::close(Peer& peer) {
  epochs_.close(peer);
  note_flushed(peer);
  peer.outstanding = {};
  ++peer.epochs_closed;
  if (peer.channel) collect_refusal(peer);
}

void Completion::ship(Peer& peer) {
  peer.outstanding.needs_receipt ? void(peer.channel->outbox().flush()) : peer.channel->outbox().ship();
}

void Completion::end_active_epoch(Guard& guard) {
  while (Peer* peer = epochs_.first_open()) {
    if (peer->outstanding.messaged) {
      Outbox& outbox = peer->channel->outbox();
      await_mark(guard, *peer, peer->outstanding.needs_receipt ? outbox.flush() : outbox.flush_local());
      await_sent(guard, *peer);
    }
    close(*peer);
  }
  epochs_.end();
}

void Completion::confirm_all(Guard& guard) {
  const std::vector<Peer*> all = peers_.with_channel();
  for (Peer* peer : all) outbox_with_room(guard, *peer).flush();
  for (Peer* peer : all) {
    await_mark(guard, *peer, peer->channel->outbox().flush());
    collect_refusal(*peer);
  }
  throw_targets_error();
  for (Peer* peer : peers_.with_channel()) peer->channel->outbox().stop_asking();
}

void Completion::drain(Guard& guard) {
  health_.await(guard, Wait::For::send, nullptr,
                [&] { return peers_.gate().has_sent_all() && peers_.gate().has_received_all(); });
  for (Peer* peer : std::vector(peers_.with_channel()))
    health_.await(guard, Wait::For::send, peer, [&] { return peer->channel->is_drained(); });
}

[[gnu::noinline]] void Completion::collect_refusal(Peer& peer) {
  const std::optional<Refusal> refusal = peer.channel->outbox().take_refusal();
  if (!refusal || refusal_) return;
  peer.regions.proven.clear();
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

}  // namespace farside
