#include "osc/team.hpp"

#include <algorithm>

#include "osc/guard.hpp"

namespace farside {
namespace {

struct Card {
  ShmCard shm;
  uint64_t name;
  uint64_t machine_memory;
  int32_t rank_on_node;
  Settings settings;
};

}  // namespace

Team::Team(const host::Communicator& comm, const std::function<Ref<Fabric>()>& open_fabric)
    : Counted("team"), rank_(comm.rank()) {
  meet(comm, open_fabric);
  if (one_host_) return;
  const BtlChoice wanted = fabric_->settings().btl;
  for (const BtlChoice choice : kNetworkBtls) {
    if (wanted != choice && wanted != BtlChoice::automatic) continue;
    try {
      connect_network(comm, choice);
      return;
    } catch (const Error& error) {
      if (wanted == choice) throw;
      network_ = nullptr;
      passed_over_ += text("; not ", name_of(choice), ", because ", error.what());
    }
  }
  connect_pml(comm);
}

Team::~Team() { shut_down(); }

void Team::shut_down() {
  if (!pml_) return;
  const Guard guard(*fabric_);
  fabric_->remove_btl(*pml_);
  pml_.reset();
}

void Team::meet(const host::Communicator& comm, const std::function<Ref<Fabric>()>& open_fabric) {
  const std::vector<Card> cards = agree(comm, [&] {
    fabric_ = open_fabric();
    return Card{fabric_->shm().card(), host::process_name(), machine_memory(), host::rank_on_node(),
                fabric_->settings()};
  });
  const Card& own = cards[static_cast<size_t>(rank_)];
  for (const Card& card : cards) {
    if (card.settings != cards[0].settings) {
      fail(Fault::argument, "the osc_farside parameters differ: rank 0 has ", cards[0].settings, ", and rank ",
           members_.size(), " has ", card.settings);
    }
    members_.push_back({card.shm.process, card.name, card.shm.host, card.machine_memory});
    least_memory_ = std::min(least_memory_, card.machine_memory);
  }

  // A rank that cannot map all of its neighbours counts as a host of its own, for everybody.
  const std::vector<uint8_t> isolated = agree(comm, [&]() -> uint8_t {
    const Guard guard(*fabric_);
    try {
      for (size_t i = 0; i < cards.size(); ++i) {
        if (&cards[i] != &own && cards[i].shm.host == own.shm.host)
          members_[i].shm = &fabric_->shm().endpoint(cards[i].shm);
      }
    } catch (const Error&) {
      return 1;
    }
    return 0;
  });

  const int32_t per_host = own.settings.ranks_per_host;
  for (size_t i = 0; i < cards.size(); ++i) {
    Member& member = members_[i];
    if (isolated[i] || isolated[static_cast<size_t>(rank_)]) member.shm = nullptr;
    if (shares_memory_with(static_cast<int>(i))) {
      member.slot = static_cast<uint32_t>(sharers_++);
      member.on_this_host = per_host == 0 || cards[i].rank_on_node / per_host == own.rank_on_node / per_host;
    }
    one_host_ = one_host_ && member.on_this_host;
  }
}

void Team::connect_network(const host::Communicator& comm, BtlChoice choice) {
  struct Offer {
    size_t address_length;
    bool has_atomics;
  };
  size_t longest = 0;
  bool atomics = true;
  for (const Offer& offer : agree(comm, [&] {
         const Guard guard(*fabric_);
         network_ = &fabric_->network(choice);
         return Offer{network_->address().size(), network_->has_atomics()};
       })) {
    longest = std::max(longest, offer.address_length);
    atomics = atomics && offer.has_atomics;
  }
  addresses_ = Gathered(comm, {network_->address().begin(), network_->address().end()}, longest);

  // Endpoints are made on first use, when it is too late to choose another btl, so each rank tries one now.
  agree(comm, [&] {
    const Guard guard(*fabric_);
    int other = rank_;
    while (member(other).on_this_host) other = (other + 1) % size();
    if (!endpoint(other).failure().empty())
      fail(Fault::other, "rank ", other, " is unreachable: ", endpoint(other).failure());
    return true;
  });
  btl_ = choice;
  all_have_nic_atomics_ = atomics;
}

void Team::connect_pml(const host::Communicator& comm) {
  std::unique_ptr<Courier> courier = comm.make_courier();
  agree(comm, [&] {
    pml_ = std::make_unique<PmlBtl>(fabric_->receiver(), std::move(courier));
    return true;
  });
  const Guard guard(*fabric_);
  fabric_->add_btl(*pml_);
}

int Team::rank_of(uint64_t process_name) {
  if (ranks_by_name_.empty()) {
    for (int rank = 0; rank < size(); ++rank) ranks_by_name_.emplace(member(rank).name, rank);
  }
  const auto found = ranks_by_name_.find(process_name);
  return found == ranks_by_name_.end() ? -1 : found->second;
}

void Team::check_machines_can_back(std::span<const Record> records) const {
  uint64_t total = 0;
  for (const Record& record : records) total += record.memory.size;
  if (total <= least_memory_) return;
  std::unordered_map<uint64_t, uint64_t> asked;
  for (size_t i = 0; i < records.size(); ++i) {
    if ((asked[members_[i].machine] += records[i].memory.size) > members_[i].machine_memory) {
      fail(Fault::no_memory, "the ranks on the machine of rank ", i, " together ask for more than its ",
           members_[i].machine_memory, " bytes of RAM and swap");
    }
  }
}

Relation Team::relation_to(int rank, bool has_keys) const {
  if (rank == rank_) return {Relation::Place::self, false};
  if (!member(rank).on_this_host) return {Relation::Place::other_host, has_keys && accelerated_btl() != nullptr};
  return {Relation::Place::same_host, member(rank).shm->memory() != nullptr};
}

Endpoint& Team::endpoint(int rank) {
  if (member(rank).on_this_host) return *member(rank).shm;
  return pml_ ? pml_->endpoint(rank) : network_endpoint(rank);
}

}  // namespace farside
