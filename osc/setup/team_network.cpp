#include "osc/setup/team_network.hpp"

#include <algorithm>

#include "osc/engine/guard.hpp"
#include "osc/setup/team.hpp"

namespace farside {

void TeamNetwork::connect(const ompi::Communicator& comm) {
  const BtlChoice wanted = engine_.settings().btl;
  for (const auto& [row_choice, name, open] : kBtls) {
    const BtlChoice choice = row_choice;
    if (!open || (wanted != choice && wanted != BtlChoice::automatic)) continue;
    const std::optional<Error> error = attempt([&] { connect_network(comm, choice); });
    if (!error) return;
    if (wanted == choice) throw Error(*error);
    network_ = nullptr;
    agree(comm, [&] { passed_over_ += text("; not ", name_of(choice), ", because ", error->what()); });
  }
  connect_pml(comm);
}

void TeamNetwork::connect_network(const ompi::Communicator& comm, BtlChoice choice) {
  struct Offer {
    size_t address_length;
    bool has_atomics;
  };
  size_t longest = 0;
  bool atomics = true;
  for (const Offer& offer : farside::gather(comm, [&] {
         const Guard guard(engine_);
         network_ = &engine_.transports().network(choice);
         return Offer{network_->address().size(), network_->has_atomics()};
       })) {
    longest = std::max(longest, offer.address_length);
    atomics = atomics && offer.has_atomics;
  }
  addresses_ = Gathered(comm, network_->address(), longest);

  // Endpoints are made on first use, when it is too late to choose another btl, so each rank tries one now.
  agree(comm, [&] {
    const Guard guard(engine_);
    int other = team_.rank();
    while (team_.is_on_this_host(other)) other = (other + 1) % team_.size();
    if (!endpoint(other).failure().empty())
      fail(Fault::other, "rank ", other, " is unreachable: ", endpoint(other).failure());
  });
  btl_ = choice;
  all_have_nic_atomics_ = atomics;
}

void TeamNetwork::connect_pml(const ompi::Communicator& comm) {
  agree(comm, [&] {
    pml_ = std::make_unique<PmlBtl>(engine_.transports().receiver(), comm.make_point_to_point());
    const Guard guard(engine_);
    engine_.transports().add(*pml_);
  });
}

NetworkEndpoint& TeamNetwork::network_endpoint(int rank) {
  return network_->endpoint(team_.process_of(rank), addresses_.of(rank));
}

void TeamNetwork::shut_down() {
  if (!pml_) return;
  const Guard guard(engine_);
  engine_.transports().remove(*pml_);
  pml_.reset();
}

}  // namespace farside
