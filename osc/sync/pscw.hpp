// Post, start, complete and wait. A group is a list of Open MPI's process names.
#pragma once

#include <span>
#include <vector>

#include "osc/epoch/admission.hpp"

namespace farside {

class PscwSync {
 public:
  PscwSync(Peers& peers, Epochs& epochs, Admission& admission, Health& health, Completion& completion)
      : peers_(peers), epochs_(epochs), admission_(admission), health_(health), completion_(completion) {}

  void post(std::span<const uint64_t> group);
  void start(Guard& guard, std::span<const uint64_t> group);
  void complete(Guard& guard);
  void wait(Guard& guard);
  bool test(Guard& guard);
  void require_no_exposure(const char* call, Slip slip) const {
    if (is_exposed_ && !admission_.tolerates(slip))
      fail(Fault::sync, call, " is not allowed inside the epoch opened by MPI_Win_post");
  }

 private:
  void translate(std::span<const uint64_t> group, std::vector<Peer*>& peers);
  bool exposure_has_ended();

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  Health& health_;
  Completion& completion_;
  std::vector<Peer*> start_group_;
  std::vector<Peer*> post_group_;  // Those that have not completed yet.
  bool is_started_ = false;        // Where epochs may overlap, the access epoch can be a lock's meanwhile.
  bool is_exposed_ = false;
};

}  // namespace farside
