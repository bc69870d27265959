// Proves that a btl carries frames, before a team relies on it. Each rank pings one on another host.
#pragma once

#include <vector>

#include "osc/engine/engine.hpp"
#include "osc/engine/ompi.hpp"

namespace farside {

class Team;

class Probe final : private Inbox {
 public:
  // Listens from now on. `token` is the same on all ranks.
  Probe(Team& team, uint64_t token);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe();

  // Collective, and bounded in time. Throws on all ranks or on none.
  // `may_abandon`: no window uses the btl, so an endpoint that stays silent can be given up.
  void run(const ompi::Communicator& comm, bool may_abandon);

 private:
  void receive(const FrameHeader& header, Frame body) override;
  std::byte* place_for(const FrameHeader&, Bytes, size_t) const noexcept override { return nullptr; }
  void watch(Clock::time_point) override {}
  void break_down(const Error& error) noexcept override { error_ = error; }
  bool confirm(const LazyLock&) override { return true; }

  void send(int rank, FrameKind kind);
  // Both return whether the answer has come.
  bool poll();
  bool wait(Clock::duration longest);

  Team& team_;
  uint64_t token_;
  int partner_;
  // Under the engine's lock.
  std::vector<int> askers_;
  bool is_answered_ = false;
  std::optional<Error> error_;
};

}  // namespace farside
