#include "osc/epoch/epochs.hpp"

namespace farside {
namespace {

void point(Slot& to, std::byte* memory, AddressRange owners) {
  const uint64_t bytes = owners.size;
  to.memory = memory;
  to.locks.to_owner = owners.start.value() - RemoteAddress::of(memory).value();
  if (std::exchange(to.mapped_size, bytes) != bytes)
    to.mapped_words = bytes < Slot::kWord ? 0 : (bytes - Slot::kWord) / to.unit + 1;
}

}  // namespace

void Epochs::introduce(Peer& peer, bool dynamic) {
  Slot& to = slot(peer.rank);
  if (peer.state) to.locks.locks = &peer.state->accumulate_locks;
  if (peer.state && dynamic) to.detaches = &peer.state->regions.detaches;
  to.unit = peer.route.unit;
  if (const auto* mapped = std::get_if<Mapped>(&peer.route.path)) point(to, mapped->memory, peer.route.memory);
  to.peer = &peer;
}

void Epochs::leave_fence(bool opens_epoch, bool all_have_left) {
  ++fences_;
  forbid_quick_locks();  // Until each target is known to have left it too.
  follows_fence_ = opens_epoch;
  all_have_left_fence_ = all_have_left;
}

void Epochs::begin_opening(const Peer& peer) {
  Slot& to = slot(peer.rank);
  to.stage.store(Stage::opening, std::memory_order_relaxed);
  link(to);
}

void Epochs::open(const Peer& peer, Hold held) {
  slot(peer.rank).held = held;
  slot(peer.rank).stage.store(Stage::open, std::memory_order_release);
}

void Epochs::admit(const Peer& peer) { is_slow_ ? hide(slot(peer.rank), Stage::admitted) : show(slot(peer.rank)); }

void Epochs::show_region(const Peer& peer) {
  Slot& to = slot(peer.rank);
  to.start = peer.regions.last.start.value();
  to.detaches_seen = peer.regions.detaches;
  point(to, peer.regions.memory, peer.regions.last);
  admit(peer);
}

void Epochs::allow_quick_lock(const Peer& peer) {
  if (is_slow_ || stage(peer.rank) != Stage::admitted) return;
  slot(peer.rank).quick_lock = &peer.state->lock;
  slot(peer.rank).generation = generation_;
}

void Epochs::close(const Peer& peer) {
  Slot& to = slot(peer.rank);
  hide(to, Stage::closed);
  (to.previous_open ? to.previous_open->next_open : first_open_) = to.next_open;
  if (to.next_open) to.next_open->previous_open = to.previous_open;
  to.next_open = to.previous_open = nullptr;
}

void Epochs::use_queue(AccumulateQueue& opened) {
  quick_rank_.store(kNoRank, std::memory_order_relaxed);
  queue_ = &opened;
  fast_ranks_ = 0;
  update_flush();
}

[[gnu::noinline]] void Epochs::return_from_queue() {
  bursts_.note(std::exchange(queue_, nullptr)->close());
  fast_ranks_ = ranks_;
  update_flush();
}

void Epochs::slow_down() {
  is_slow_ = true;
  forbid_quick_locks();
  for (Slot* open = first_open_; open; open = open->next_open) hide(*open, open->stage);
  update_flush();
}

}  // namespace farside
