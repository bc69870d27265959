// What a window tells of itself: its title, its routes and its counters. It sees every operation once it is on.
#pragma once

#include <functional>
#include <string>

#include "osc/epoch/peers.hpp"

namespace farside {

class Observer {
 public:
  struct Waited {
    Clock::time_point since;
    Clock::time_point until;
    int rank;  // Negative if it is for no one rank.
    bool is_for_lock;
  };

  // Open MPI keeps `name` up to date.
  Observer(Peers& peers, Epochs& epochs, const char* name);

  // As in "rank 3 of create window".
  std::string title() const;
  std::string who() const { return text("rank ", peers_.own_rank(), " of ", title()); }
  void explain_routes() const;
  // The fast paths report nothing, so they end here.
  void turn_on();
  bool is_on() const { return is_on_; }
  uint64_t read(size_t route, Counter counter) { return counts_[route][counter]; }
  uint64_t total(Counter counter);
  // Whether a peer that has been used is on this host, and its memory cannot be mapped.
  bool has_private_neighbours() const;
  // Before Open MPI's window goes.
  void sum_up(Summary& summary);

  void on_access(const Peer& peer, Place place, uint64_t bytes) {
    if (!is_on_) return;
    RouteCounts& counts = counts_[place == Place::mapped ? 0 : peer.route.path.index()];
    ++counts[Counter::operations];
    counts[Counter::bytes] += bytes;
  }
  void count(const Peer& peer, Counter counter) { ++counts_[peer.route.path.index()][counter]; }

  // Leaves the fast paths on, since they never wait. `listener` may be empty.
  void start_timing(std::function<void(const Waited&)> listener);
  bool is_timing() const { return is_timing_; }
  // `peer` may be null.
  void note_wait(const Peer* peer, Clock::time_point since, Clock::time_point until, bool is_for_lock,
                 bool is_over) noexcept;
  // The next wait for the peer is one for its lock.
  void note_busy_lock(const Peer& peer);
  uint64_t nanoseconds_waited(size_t route) const { return waited_[route]; }

 private:
  std::string_view why_not_faster(int rank, const Route& route) const;

  Peers& peers_;
  Epochs& epochs_;
  const char* name_;
  bool is_on_ = false;
  bool is_timing_ = false;
  WindowCounts counts_{};
  std::array<uint64_t, kRouteNames.size()> waited_{};
  std::function<void(const Waited&)> listener_;
  std::pair<const Peer*, uint64_t> busy_lock_{};  // With its count of closed epochs.
};

}  // namespace farside
