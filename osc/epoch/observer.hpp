// What a window tells of itself: its title, its routes and its counters. It sees every operation once it is on.
#pragma once

#include <string>

#include "osc/epoch/peers.hpp"

namespace farside {

class Observer {
 public:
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
  // Before Open MPI's window goes.
  void sum_up(Summary& summary);

  void on_access(const Peer& peer, Place place, uint64_t bytes) {
    if (!is_on_) return;
    RouteCounts& counts = counts_[place == Place::mapped ? 0 : peer.route.path.index()];
    ++counts[Counter::operations];
    counts[Counter::bytes] += bytes;
  }
  void count(const Peer& peer, Counter counter) { ++counts_[peer.route.path.index()][counter]; }

 private:
  std::string_view why_not_faster(int rank, const Route& route) const;

  Peers& peers_;
  Epochs& epochs_;
  const char* name_;
  bool is_on_ = false;
  WindowCounts counts_{};
};

}  // namespace farside
