// The btls that a process has open. The engine's lock serialises all calls.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "btl/network.hpp"
#include "btl/shm/shm_btl.hpp"
#include "osc/engine/settings.hpp"
#include "osc/engine/site.hpp"

namespace farside {

class Transports {
 public:
  Transports(Receiver& receiver, const Settings& settings);
  Transports(const Transports&) = delete;
  Transports& operator=(const Transports&) = delete;
  ~Transports();

  Receiver& receiver() const { return receiver_; }
  ShmBtl& shm() { return shm_; }
  const Site& site();
  // Opened on first use. Throws if it cannot be used.
  NetworkBtl& network(BtlChoice choice);
  bool has_network() const { return !networks_.empty(); }
  // Whether some team has come to rely on the btl.
  bool is_chosen(BtlChoice choice) const { return is_chosen_[index_of(choice)]; }
  void note_chosen(BtlChoice choice) { is_chosen_[index_of(choice)] = true; }
  // True only the first time.
  bool may_warn_of_fallback() { return !std::exchange(has_warned_of_fallback_, true); }
  // For a btl that a team owns.
  void add(Btl& btl) { btls_.push_back(&btl); }
  void remove(Btl& btl) { std::erase(btls_, &btl); }
  // Null if that fails. The reason is printed the first time.
  Ref<Registration> try_expose(NetworkBtl& btl, AddressRange memory);

  // As in Btl, over all of them.
  int poll(std::optional<Clock::time_point> now);
  Btl::Rest prepare_to_sleep();
  // Readable when a network btl's wake_descriptor() is. Negative before the first is open.
  int network_descriptor() const { return network_events_.descriptor(); }

 private:
  Receiver& receiver_;
  const Settings& settings_;
  ShmBtl shm_;
  std::optional<Site> site_;
  File network_events_;
  std::map<BtlChoice, std::unique_ptr<NetworkBtl>> networks_;
  std::vector<Btl*> btls_;
  std::array<bool, kBtls.size()> is_chosen_{};
  bool has_warned_of_fallback_ = false;
  bool has_warned_of_registration_ = false;
};

}  // namespace farside
