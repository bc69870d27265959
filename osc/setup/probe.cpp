#include "osc/setup/probe.hpp"

#include <thread>

#include "osc/engine/guard.hpp"
#include "osc/setup/team.hpp"

namespace farside {
namespace {

using namespace std::chrono_literals;

// The sum of the rounds' waits, so that a job can be suspended meanwhile.
constexpr auto kPatience = 10s;
constexpr Clock::duration kFirstWait = 100us;
constexpr Clock::duration kLongestWait = 10ms;

// The rank in the same place on the next host, if hosts are alike, so that no rank gets many calls.
int partner_in(const Team& team) {
  int rank = (team.rank() + static_cast<int>(team.ranks_on_this_host().size())) % team.size();
  while (team.is_on_this_host(rank)) rank = (rank + 1) % team.size();
  return rank;
}

}  // namespace

Probe::Probe(Team& team, uint64_t token) : team_(team), token_(token), partner_(partner_in(team)) {
  const Guard guard(team_.engine());
  team_.engine().add_inbox(token_, *this);
}

Probe::~Probe() {
  const Guard guard(team_.engine());
  team_.engine().remove_inbox(token_);
}

// This rank may not have the addresses yet, so it answers later.
void Probe::receive(const FrameHeader& header, Frame) {
  if (header.kind == FrameKind::pong) is_answered_ = true;
  if (header.kind == FrameKind::ping && header.source < static_cast<uint32_t>(team_.size()))
    askers_.push_back(static_cast<int>(header.source));
}

void Probe::send(int rank, FrameKind kind) {
  Agenda& agenda = team_.engine().agenda();
  Link(agenda, team_.network().endpoint(rank), token_, static_cast<uint32_t>(team_.rank()))
      .send_unordered(kind, token_, agenda.aside);
}

// The engine polls only for windows.
bool Probe::poll() {
  const Guard guard(team_.engine());
  team_.engine().transports().poll(Clock::now());
  if (error_) throw Error(*error_);
  for (; !askers_.empty(); askers_.pop_back()) send(askers_.back(), FrameKind::pong);
  const std::string& failure = team_.network().endpoint(partner_).failure();
  if (!failure.empty()) fail(Fault::other, "rank ", partner_, " is unreachable: ", failure);
  return is_answered_;
}

bool Probe::wait(Clock::duration longest) {
  const Clock::time_point start = Clock::now();
  while (!poll()) {
    const Clock::duration waited = Clock::now() - start;
    if (waited > longest) return false;
    waited < kFirstWait ? std::this_thread::yield() : std::this_thread::sleep_for(waited / 8);
  }
  return true;
}

// It goes in rounds, since a rank that has its answer must go on giving them, and nobody polls inside a collective.
void Probe::run(const ompi::Communicator& comm, bool may_abandon) {
  enum Outcome : uint8_t { failed, waiting, answered };
  Outcome own = waiting;
  int worst = waiting;
  std::optional<Error> error = attempt([&] {
    const Guard guard(team_.engine());
    send(partner_, FrameKind::ping);
  });
  for (Clock::duration waited{}; worst == waiting && waited < kPatience;) {
    const Clock::duration longest = std::clamp(waited, kFirstWait, kLongestWait);
    if (!error) error = attempt([&] { own = wait(longest) ? answered : waiting; });
    worst = comm.least(error ? failed : own);
    waited += longest;
  }
  if (worst == answered) return;
  agree(comm, [&] {
    if (error) throw Error(*error);
    if (worst == failed || own == answered) return;
    const std::string silence = text("it has not answered a probe for ", kPatience.count(), " s");
    const Guard guard(team_.engine());
    if (may_abandon) team_.network().endpoint(partner_).abandon(silence);
    fail(Fault::other, "rank ", partner_, " is unreachable: ", silence);
  });
}

}  // namespace farside
