#include "osc/epoch/admission.hpp"

namespace farside {

bool Admission::refuse_inside(const char* call, Slip slip) const {
  constexpr std::array kOpeners{"", "MPI_Win_fence", "MPI_Win_start", "MPI_Win_lock", "MPI_Win_lock_all"};
  if (tolerates(slip)) return true;
  fail(Fault::sync, call, " is not allowed inside the epoch opened by ", kOpeners[static_cast<size_t>(epochs_.kind())]);
}

[[gnu::noinline]] Peer& Admission::open_first(Guard& guard, int rank) {
  Peer& peer = peers_[rank];
  if (epochs_.stage(rank) == Stage::opening) {  // By another thread.
    health_.await(guard, Wait::For::lock, &peer, [&] { return epochs_.stage(rank) >= Stage::open; });
    return peer;
  }
  if (epochs_.kind() == EpochKind::none && epochs_.follows_fence()) epochs_.begin(EpochKind::fence);
  const EpochKind kind = epochs_.kind();
  if (kind == EpochKind::none || kind == EpochKind::lock || (kind == EpochKind::start && !peer.pscw.in_start_group)) {
    if (tolerates(Slip::access_outside_epoch)) return peer;
    if (kind == EpochKind::none) fail(Fault::sync, "no epoch is open for an operation on target ", rank);
    fail(Fault::sync, "target ", rank,
         kind == EpochKind::lock ? " is not locked" : " is not in the group of MPI_Win_start");
  }
  epochs_.begin_opening(peer);
  epochs_.open(peer, Hold::none);
  return peer;
}

[[gnu::noinline]] void Admission::await_entry(Guard& guard, Peer& peer) {
  if (!peer.state) return completion_.await_mark(guard, peer, completion_.outbox_for(guard, peer).ping());
  health_.await(guard, Wait::For::fence, &peer, [&] {
    return epochs_.all_have_left_fence() ||
           reached(peer.state->fences.load(std::memory_order_acquire), static_cast<uint32_t>(epochs_.fences()));
  });
  if (!peer.pscw.in_start_group) return;
  const Pairing& pairing = peers_.pairing_at(peer);
  health_.await(guard, Wait::For::post, &peer,
                [&] { return pairing.posted.load(std::memory_order_acquire) >= peer.pscw.starts; });
}

void Admission::point_to(Guard& guard, Peer& peer) {
  if (!peer.is_pointed_to) pointed_to_.push_back(&peer);
  peer.is_pointed_to = true;
  admit_pointer(guard, peer);
}

// This rank's own post may still follow its start.
void Admission::admit_pointer(Guard& guard, Peer& peer) {
  if ((points_to_all_ || peer.is_pointed_to) && peer.rank != peers_.own_rank()) await_entry(guard, peer);
}

void Admission::admit_pointers(Guard& guard) {
  for (size_t i = 0; !epochs_.all_have_left_fence() && i < pointed_to_.size(); ++i)
    admit_pointer(guard, *pointed_to_[i]);
}

}  // namespace farside
