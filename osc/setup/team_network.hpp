// The btl between a team's hosts, which its ranks choose together.
#pragma once

#include <memory>
#include <string>

#include "osc/engine/engine.hpp"
#include "osc/setup/agree.hpp"

namespace farside {

class Team;

class TeamNetwork {
 public:
  TeamNetwork(Engine& engine, Team& team) : engine_(engine), team_(team) {}
  TeamNetwork(const TeamNetwork&) = delete;
  TeamNetwork& operator=(const TeamNetwork&) = delete;
  ~TeamNetwork() { shut_down(); }

  // Collective.
  void connect(const ompi::Communicator& comm);
  // Drops the btl that is the team's own.
  void shut_down();

  std::string_view btl_name() const { return name_of(btl_); }
  // For the `windows` trace: the device, and why this btl was chosen.
  const std::string& explanation() const { return explanation_; }
  // Whether the progress thread can serve it.
  bool has_async_progress() const { return !pml_; }
  // The btl, if it can do RDMA in this process.
  NetworkBtl* accelerated_btl() const { return network_ && network_->is_accelerated() ? network_ : nullptr; }
  bool all_have_nic_atomics() const { return all_have_nic_atomics_; }

  // These need the engine's lock. The second also leads to ranks on this host.
  Endpoint& endpoint(int rank) { return pml_ ? pml_->endpoint(rank) : network_endpoint(rank); }
  NetworkEndpoint& network_endpoint(int rank);

 private:
  void connect_btl(const ompi::Communicator& comm, BtlChoice choice, std::string_view reason);
  void connect_pml(const ompi::Communicator& comm, std::string_view reason);

  Engine& engine_;
  Team& team_;
  BtlChoice btl_ = BtlChoice::pml;
  NetworkBtl* network_ = nullptr;
  Gathered addresses_;
  bool all_have_nic_atomics_ = false;
  std::string explanation_;
  std::unique_ptr<PmlBtl> pml_;
};

}  // namespace farside
