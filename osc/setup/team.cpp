#include "osc/setup/team.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "osc/engine/guard.hpp"

namespace farside {
namespace {

// For descriptors under way that are not this team's to take.
constexpr auto kLongestIntroduction = std::chrono::seconds(20);

}  // namespace

struct Team::Card {
  ShmCard shm;
  uint64_t name;
  uint64_t machine_memory;
  CgroupLimit cgroup_limit;
  uint64_t first_token;
  int32_t rank_on_node;
  bool limits_addresses;
  Settings settings;
};

Ref<Team> Team::gather(const ompi::Communicator& comm, const std::function<Ref<Engine>()>& open_engine) {
  Ref<Team> team;
  const std::vector<Card> cards = farside::gather(comm, [&] {
    team = Ref(new Team(open_engine(), comm.rank(), comm.size()));
    return team->card();
  });
  team->meet(comm, cards);
  if (!team->is_on_one_host()) team->network_.connect(comm);
  return team;
}

Team::Team(Ref<Engine> engine, int rank, int size)
    : Counted("team"),
      engine_(std::move(engine)),
      rank_(rank),
      records_(static_cast<size_t>(size), kFailure),
      network_(*engine_, *this) {}

Team::Card Team::card() const {
  return {engine_->shm().card(),
          ompi::process_name(),
          machine_memory(),
          cgroup_limit(),
          random_word(),
          ompi::rank_on_node(),
          limit_on(RLIMIT_AS) != RLIM_INFINITY,
          engine_->settings()};
}

void Team::meet(const ompi::Communicator& comm, std::span<const Card> cards) {
  for (const Card& card : cards) {
    limits_addresses_ = limits_addresses_ || card.limits_addresses;
    if (card.settings != cards[0].settings) {
      fail(Fault::argument, "the osc_farside parameters differ: rank 0 has ", cards[0].settings, ", and rank ",
           &card - cards.data(), " has ", card.settings);
    }
  }
  next_token_ = cards[0].first_token;

  // A rank that cannot map all of its neighbours counts as a host of its own, for everybody.
  const bool is_introduced = introduce(comm, cards);
  const std::vector<uint8_t> isolated = farside::gather(comm, [&]() -> uint8_t {
    list_members(cards);
    const Guard guard(*engine_);
    for (size_t rank = 0; is_introduced && rank < cards.size(); ++rank) {
      if (is_neighbour(cards, rank) && !(members_[rank].shm = engine_->shm().endpoint(cards[rank].shm))) return 1;
    }
    return is_introduced ? 0 : 1;
  });

  const Card& own = cards[static_cast<size_t>(rank_)];
  const int32_t per_host = own.settings.ranks_per_host;
  for (int rank = 0; rank < size(); ++rank) {
    const auto i = static_cast<size_t>(rank);
    Member& member = members_[i];
    if (isolated[i] || isolated[static_cast<size_t>(rank_)]) member.shm = {};
    if (!shares_memory_with(rank)) continue;
    member.slot = static_cast<uint32_t>(sharers_.size());
    sharers_.push_back(rank);
    member.on_this_host = per_host == 0 || cards[i].rank_on_node / per_host == own.rank_on_node / per_host;
    if (member.on_this_host) on_this_host_.push_back(rank);
  }
}

void Team::list_members(std::span<const Card> cards) {
  std::unordered_map<uint64_t, uint32_t> machine_of;
  std::unordered_map<uint64_t, uint32_t> cgroup_of;
  size_t on_this_machine = 0;
  members_.reserve(cards.size());
  for (const Card& card : cards) {
    const auto [machine, is_new] = machine_of.try_emplace(card.shm.host, machines_.size());
    if (is_new) machines_.push_back({card.machine_memory});
    const auto [cgroup, is_first] = cgroup_of.try_emplace(card.shm.host + card.cgroup_limit.cgroup, cgroups_.size());
    if (is_first) cgroups_.push_back({card.cgroup_limit.bytes});
    members_.push_back(
        {.process = card.shm.process, .name = card.name, .machine = machine->second, .cgroup = cgroup->second});
    on_this_machine += card.shm.host == cards[static_cast<size_t>(rank_)].shm.host ? 1 : 0;
  }
  // These are filled after the last agreement.
  sharers_.reserve(on_this_machine);
  on_this_host_.reserve(on_this_machine);
}

bool Team::is_neighbour(std::span<const Card> cards, size_t rank) const {
  const auto own = static_cast<size_t>(rank_);
  return rank != own && cards[rank].shm.host == cards[own].shm.host;
}

// In rounds, since only so many introductions can be under way. There is none if all ranks have met their neighbours.
// Returns whether this rank could take its part.
bool Team::introduce(const ompi::Communicator& comm, std::span<const Card> cards) {
  ShmBtl& shm = engine_->shm();
  const auto succeeds = [&](auto step) {
    const Guard guard(*engine_);
    return !attempt(step);
  };
  bool knows_all = true;
  succeeds([&] {
    for (size_t rank = 0; rank < cards.size(); ++rank)
      knows_all = knows_all && (!is_neighbour(cards, rank) || shm.endpoint(cards[rank].shm));
  });
  if (comm.least(knows_all ? 1 : 0) == 1) return true;

  bool is_well = succeeds([&] { shm.forget_departed(); });
  const Clock::time_point deadline = Clock::now() + kLongestIntroduction;
  size_t next = 0;
  for (bool all_have_given = false; !all_have_given;) {
    is_well = is_well && Clock::now() < deadline && succeeds([&] {
                while (next < cards.size() && (!is_neighbour(cards, next) || shm.introduce_to(cards[next].shm))) ++next;
              });
    all_have_given = comm.least(!is_well || next == cards.size() ? 1 : 0) == 1;
    is_well = succeeds([&] { shm.take_introductions(); }) && is_well;
  }
  return is_well;
}

int Team::rank_of(uint64_t process_name) {
  const std::lock_guard guard(names_mutex_);
  for (auto rank = static_cast<int>(ranks_by_name_.size()); rank < size(); ++rank) {
    ranks_by_name_.emplace(member(rank).name, rank);
  }
  const auto found = ranks_by_name_.find(process_name);
  return found == ranks_by_name_.end() ? -1 : found->second;
}

void Team::check_machines_can_back(std::span<const Record> records) {
  for (Budget& machine : machines_) machine.asked = 0;
  for (Budget& cgroup : cgroups_) cgroup.asked = 0;
  for (size_t i = 0; i < records.size(); ++i) {
    Budget& machine = machines_[members_[i].machine];
    if ((machine.asked += records[i].memory.size) > machine.memory) {
      fail(Fault::no_memory, "the ranks on the machine of rank ", i, " together ask for more than its ", machine.memory,
           " bytes of RAM and swap");
    }
    Budget& cgroup = cgroups_[members_[i].cgroup];
    if ((cgroup.asked += records[i].memory.size) > cgroup.memory) {
      fail(Fault::no_memory, "the ranks in the cgroup of rank ", i, " together ask for more than its memory limit of ",
           cgroup.memory, " bytes");
    }
  }
}

Relation Team::relation_to(int rank, bool has_keys) const {
  if (rank == rank_) return {Relation::Place::self, false};
  if (!member(rank).on_this_host)
    return {Relation::Place::other_host, has_keys && network_.accelerated_btl() != nullptr};
  return {Relation::Place::same_host, member(rank).shm->memory() != nullptr};
}

Endpoint& Team::endpoint(int rank) {
  if (member(rank).on_this_host) return *member(rank).shm;
  return network_.endpoint(rank);
}

}  // namespace farside
