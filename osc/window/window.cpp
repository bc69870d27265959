#include "osc/window/window.hpp"

namespace farside {

void Window::close() {
  Guard guard = enter();
  health_.throw_if_peer_lost();
  pscw_.require_no_exposure("MPI_Win_free", Slip::free_in_epoch);
  if (admission_.require_no_epoch("MPI_Win_free", Slip::free_in_epoch)) end_epochs(guard);
  completion_.confirm_all(guard);
  health_.expect_departures();
  barrier_.run(guard);
  completion_.drain(guard);
  guard.release();
  engine_.complete_requests();  // Nobody polls once the last window is gone.
}

void Window::end_epochs(Guard& guard) {
  if (epochs_.kind() == EpochKind::start) return pscw_.complete(guard);
  if (epochs_.kind() == EpochKind::lock_all) return passive_.unlock_all(guard);
  while (epochs_.kind() == EpochKind::lock) passive_.unlock(guard, epochs_.first_open()->rank);
  completion_.flush_all(guard, Level::remote);
  completion_.end_active_epoch(guard);
}

void Window::abandon() {
  const Guard guard(engine_);
  observer_.sum_up(engine_.summary);
  engine_.remove_inbox(peers_.token());
  own_.drop_registrations();
  peers_.drop_keys();
}

// The epochs may be gone by now.
Window::~Window() {
  abandon();
  const Guard guard(engine_);
  if (lock_.uses_messages) engine_.remove_listener();
  peers_.disconnect();
}

SharedView Window::shared_query(std::optional<int> rank) {
  if (own_.exposure().dynamic) fail(Fault::flavor, "a dynamic window has no memory to query");
  Guard guard = enter();
  const auto view_of = [&](int owner) -> SharedView {
    const Record& record = peers_.record(owner);
    if (!team_->shares_memory_with(owner) || peers_[owner].reach.place != Place::mapped)
      return {nullptr, 0, record.unit};
    admission_.point_to(guard, peers_[owner]);
    return {epochs_[owner].memory, record.memory.size, record.unit};
  };
  if (rank) return view_of(peers_[*rank].rank);
  for (int owner = 0; owner < team_->size(); ++owner) {
    if (const SharedView view = view_of(owner); view.size > 0) return view;
  }
  return {nullptr, 0, peers_.record(0).unit};
}

void Window::receive(const FrameHeader& header, Frame body) {
  const auto source = static_cast<int>(header.source);
  if (!epochs_.has_rank(source) || source == team_->rank()) return;
  if (!peers_.have_met()) return void(early_frames_.emplace_back(header, body));
  if (!lock_.uses_messages) return;
  Peer& sender = peers_[source];
  sender.liveness.silent_watches = 0;
  Channel& channel = peers_.channel(sender);
  if (header.kind == FrameKind::ping || header.kind == FrameKind::pong) {
    health_.receive(sender, header.kind, FrameReader(body).read<HealthNote>().value_or(HealthNote{}));
  } else if (header.kind != FrameKind::gate) {
    const bool may_tell = observer_.is_timing() && !channel.waits_for_lock();
    channel.receive(header, body);
    if (may_tell && channel.waits_for_lock()) health_.tell_of_busy_lock(sender);
  } else if (const std::optional<GateNote> note = FrameReader(body).read<GateNote>()) {
    peers_.gate().receive(source, *note);
  }
}

std::byte* Window::place_for(const FrameHeader& header, Bytes head, size_t payload) const noexcept {
  const auto source = static_cast<int>(header.source);
  const Peer* sender = epochs_.has_rank(source) ? peers_.known(source) : nullptr;
  return sender && sender->channel ? sender->channel->place_for(header, head, payload) : nullptr;
}

}  // namespace farside
