#include "osc/sync/barrier.hpp"

#include <algorithm>

namespace farside {

uint64_t Barrier::distance_to(int rank) const {
  const int64_t ahead = int64_t{rank} - peers_.own_rank();
  return static_cast<uint64_t>(ahead) + (ahead < 0 ? size() : 0);
}

Peer& Barrier::peer_at(uint64_t distance) {
  const uint64_t rank = static_cast<uint64_t>(peers_.own_rank()) + distance;
  return peers_[static_cast<int>(rank < size() ? rank : rank - size())];
}

// Meeting a peer maps its memory. A sender does not wait for this rank itself, so it may leave the window's last
// barrier, and free that memory, at any time after this rank's first signal.
void Barrier::meet_senders() {
  for (uint64_t step = 1; step < size(); step *= radix()) {
    for (uint64_t distance = step; distance < std::min(step * radix(), size()); distance += step)
      peer_at(size() - distance);
  }
}

bool Barrier::run(Guard& guard) {
  if (passed_ == 0) meet_senders();
  const uint32_t number = passed_ + 1;  // Kept only at the end, so that a call that fails can be repeated.
  bool after_messages = false;
  for (Peer* peer = epochs_.first_open(); peer; peer = epochs_.next_open(*peer)) {
    after_messages = after_messages || peer->outstanding.messaged;
    if (!peer->outstanding.messaged || distance_to(peer->rank) < radix()) continue;
    completion_.signal(guard, *peer, Action::fence_end);
    Completion::ship(*peer);
    ++tally_.notices[static_cast<uint32_t>(peer->rank)];
  }

  for (uint64_t step = 1; step < size(); step *= radix()) {
    const uint64_t end = std::min(step * radix(), size());
    for (uint64_t distance = step; distance < end; distance += step)
      announce(guard, peer_at(distance), step, Arrival::in(number, after_messages));
    for (uint64_t distance = step; distance < end; distance += step) {
      Peer& sender = peer_at(size() - distance);
      health_.await(guard, Wait::For::fence, &sender,
                    [&] { return sender.exposure->arrival_for(number).is_in(number); });
      after_messages = after_messages || sender.exposure->arrival_for(number).is_after_messages();
    }
    for (uint64_t distance = step; !peers_.with_channel().empty() && distance < end; distance += step) {
      if (peer_at(distance).channel) completion_.await_sent(guard, peer_at(distance));
    }
  }

  passed_ = number;
  if (!after_messages) return false;
  const auto own = tally_.notices.find(static_cast<uint32_t>(peers_.own_rank()));
  const uint32_t ends = own == tally_.notices.end() ? 0 : own->second;
  health_.await(guard, Wait::For::fence, nullptr, [&] { return tally_.ends >= ends; });
  tally_ = {};
  return true;
}

// By a store, if there is no message for the signal to follow.
void Barrier::announce(Guard& guard, Peer& partner, uint64_t step, Arrival arrival) {
  const auto is_for_partner = [&](const auto& notice) {
    return distance_to(static_cast<int>(notice.first)) % (step * radix()) == distance_to(partner.rank);
  };
  if (partner.state && !partner.outstanding.messaged &&
      std::none_of(tally_.notices.begin(), tally_.notices.end(), is_for_partner))
    return peers_.pairing_at(partner).arrive(arrival);

  Outbox& outbox = completion_.outbox_with_room(guard, partner);
  std::erase_if(tally_.notices, [&](const auto& notice) {
    if (is_for_partner(notice)) outbox.signal(Action::fence_notice, notice.second, notice.first);
    return is_for_partner(notice);
  });
  outbox.signal(Action::fence_round, arrival.word, partner.route.state.value());
  Completion::ship(partner);
}

}  // namespace farside
