#include "osc/setup/team_network.hpp"

#include <algorithm>

#include "common/trace.hpp"
#include "osc/engine/guard.hpp"
#include "osc/setup/network_choice.hpp"
#include "osc/setup/probe.hpp"
#include "osc/setup/team.hpp"

namespace farside {
namespace {

std::string explain(BtlChoice btl, const std::string& device, std::string_view reason) {
  return text("; ", name_of(btl), device.empty() ? "" : " on ", device, ", because ", reason);
}

}  // namespace

void TeamNetwork::connect(const ompi::Communicator& comm) {
  const BtlChoice named = engine_.settings().btl;
  if (named != BtlChoice::automatic) return connect_btl(comm, named, "osc_farside_btl names it");
  const std::vector<Findings> findings = farside::gather(comm, [&] {
    const Guard guard(engine_);
    return findings_at(engine_.transports().site());
  });
  std::vector<Rejection> rejections;
  NetworkChoice choice{};
  std::optional<Error> error;
  do {
    agree(comm, [&] {
      if (error) rejections.push_back({choice.btl, error->what()});
      choice = choose_network(engine_.settings(), findings, rejections);
      if (choice.btl == BtlChoice::automatic) fail(Fault::other, "no btl is left: ", choice.reason);
    });
    error = attempt([&] { connect_btl(comm, choice.btl, choice.reason); });
  } while (error && choice.btl != BtlChoice::pml);
  if (error) throw Error(*error);

  const Guard guard(engine_);
  // Each rank takes note, so that the rank 0 of a smaller communicator does not say it again.
  if (!choice.loss.empty() && engine_.transports().may_warn_of_fallback() && team_.rank() == 0) {
    trace::line(choice.loss, ": the btl is ", btl_name(), ", because ", choice.reason, ". Set osc_farside_btl to ",
                btl_name(), " to accept that");
  }
}

void TeamNetwork::connect_btl(const ompi::Communicator& comm, BtlChoice choice, std::string_view reason) {
  network_ = nullptr;
  btl_ = choice;
  if (choice == BtlChoice::pml) return connect_pml(comm, reason);
  struct Offer {
    size_t address_length;
    bool has_atomics;
  };
  const uint64_t token = team_.next_token();
  std::optional<Probe> probe;
  bool is_in_use = false;
  size_t longest = 0;
  bool atomics = true;
  for (const Offer& offer : farside::gather(comm, [&] {
         probe.emplace(team_, token);
         const Guard guard(engine_);
         network_ = &engine_.transports().network(choice);
         is_in_use = engine_.transports().is_chosen(choice);
         explanation_ = explain(choice, network_->device(), reason);
         return Offer{network_->address().size(), network_->has_atomics()};
       })) {
    longest = std::max(longest, offer.address_length);
    atomics = atomics && offer.has_atomics;
  }
  addresses_ = Gathered(comm, network_->address(), longest);
  // Endpoints are made on first use, when it is too late to choose another btl.
  if (probe) probe->run(comm, !is_in_use);

  const Guard guard(engine_);
  engine_.transports().note_chosen(choice);
  all_have_nic_atomics_ = atomics;
}

void TeamNetwork::connect_pml(const ompi::Communicator& comm, std::string_view reason) {
  agree(comm, [&] {
    pml_ = std::make_unique<PmlBtl>(engine_.transports().receiver(), comm.make_point_to_point());
    explanation_ = explain(BtlChoice::pml, {}, reason);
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
