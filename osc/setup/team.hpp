// The processes of one communicator, and the btl to each. Found out once, and shared by its windows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "osc/engine/engine.hpp"
#include "osc/engine/ompi.hpp"
#include "osc/setup/agree.hpp"
#include "osc/setup/route.hpp"
#include "osc/setup/team_network.hpp"

namespace farside {

class Team : public Counted {
 public:
  // Collective. `open_engine` may throw, as any step may.
  static Ref<Team> gather(const ompi::Communicator& comm, const std::function<Ref<Engine>()>& open_engine);

  Engine& engine() const { return *engine_; }
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(members_.size()); }
  // Negative for a stranger. Thread-safe.
  int rank_of(uint64_t process_name);

  // Sharing memory is a fact. Being on one host also obeys osc_farside_ranks_per_host.
  bool shares_memory() const { return sharers_.size() == members_.size(); }
  bool is_on_one_host() const { return on_this_host_.size() == members_.size(); }
  bool is_on_this_host(int rank) const { return member(rank).on_this_host; }
  // Whether the rank answers frames while its program computes.
  bool answers_pings(int rank) const {
    return engine_->settings().progress_thread && (is_on_this_host(rank) || network_.has_async_progress());
  }
  // Both include this rank, and are in order.
  std::span<const int> sharers() const { return sharers_; }
  std::span<const int> ranks_on_this_host() const { return on_this_host_; }
  bool shares_memory_with(int rank) const { return rank == rank_ || member(rank).shm; }
  // The rank's place among those that share memory with it.
  uint32_t slot_of(int rank) const { return member(rank).slot; }
  Neighbour& neighbour(int rank) const { return member(rank).shm->neighbour(); }

  // For making a window, which all ranks do in the same order. The token is random, and the same on each.
  uint64_t next_token() { return next_token_++; }
  // As gather() in agree.hpp, in one collective. The records stay until the next call.
  template <class Step>
  std::span<Record> exchange(const ompi::Communicator& comm, Step describe) {
    Record own = kFailure;
    const std::optional<Error> error = attempt([&] { own = describe(); });
    comm.allgather(&own, records_.data(), sizeof own);
    const auto failed = std::ranges::find(records_, kFailure.unit, &Record::unit);
    if (failed != records_.end()) share_failure(comm, static_cast<int>(failed - records_.begin()), error);
    return records_;
  }
  // Whether any rank has a `ulimit -v`.
  bool limits_addresses() const { return limits_addresses_; }
  // Throws if the ranks of some machine or cgroup ask for more memory together than it has.
  void check_machines_can_back(std::span<const Record> records);

  // `has_keys`: the rank has registered its memory.
  Relation relation_to(int rank, bool has_keys) const;
  std::string_view btl_name(int rank) const { return member(rank).on_this_host ? "shm" : network_.btl_name(); }
  TeamNetwork& network() { return network_; }
  uint64_t process_of(int rank) const { return member(rank).process; }
  // Needs the engine's lock.
  Endpoint& endpoint(int rank);

 private:
  struct Member {
    uint64_t process;
    uint64_t name;
    Ref<ShmEndpoint> shm{};  // Set if it shares memory with this rank.
    uint32_t machine = 0;
    uint32_t cgroup = 0;
    uint32_t slot = 0;
    bool on_this_host = false;
  };
  struct Budget {
    uint64_t memory;
    uint64_t asked = 0;
  };
  struct Card;
  // No other record has a unit of zero.
  static constexpr Record kFailure{RemoteAddress(0), {RemoteAddress(0), 0}, 0, false};

  Team(Ref<Engine> engine, int rank, int size);
  const Member& member(int rank) const { return members_[static_cast<size_t>(rank)]; }
  Card card() const;
  void meet(const ompi::Communicator& comm, std::span<const Card> cards);
  void list_members(std::span<const Card> cards);
  bool is_neighbour(std::span<const Card> cards, size_t rank) const;
  bool introduce(const ompi::Communicator& comm, std::span<const Card> cards);

  Ref<Engine> engine_;
  int rank_;
  std::vector<Member> members_;
  std::mutex names_mutex_;
  std::unordered_map<uint64_t, int> ranks_by_name_;
  std::vector<int> sharers_;
  std::vector<int> on_this_host_;
  std::vector<Budget> machines_;
  std::vector<Budget> cgroups_;
  std::vector<Record> records_;  // A rank that has run out of memory must still be able to receive them.
  uint64_t next_token_ = 0;
  bool limits_addresses_ = false;
  TeamNetwork network_;
};

}  // namespace farside
