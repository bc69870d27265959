#include "osc/engine/transports.hpp"

#include <sys/epoll.h>

#include <algorithm>

#include "common/trace.hpp"
#include "osc/engine/ompi.hpp"

namespace farside {

Transports::Transports(Receiver& receiver, const Settings& settings)
    : receiver_(receiver), settings_(settings), shm_(receiver, settings.cross_memory), btls_{&shm_} {}

Transports::~Transports() {
  for (const auto& [choice, btl] : std::exchange(networks_, {})) {
    if (!trace::enabled(trace::Topic::summary)) continue;
    const RdmaCounters counted = btl->counters();
    trace::line("btl ", name_of(choice), ": sends ", counted.sends, " writes ", counted.writes, " reads ",
                counted.reads, " atomics ", counted.atomics, " completions ", counted.completions);
  }
}

const Site& Transports::site() { return site_ ? *site_ : site_.emplace(find_site()); }

NetworkBtl& Transports::network(BtlChoice choice) {
  if (const auto open = networks_.find(choice); open != networks_.end()) return *open->second;
  btls_.reserve(btls_.size() + 1);  // No btl may be open without being polled.
  if (network_descriptor() < 0) network_events_ = File(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor");
  std::unique_ptr<NetworkBtl> opened = kBtls[index_of(choice)].open({.receiver = receiver_,
                                                                     .process = shm_.card().process,
                                                                     .watch_unmaps = ompi::watch_unmaps,
                                                                     .job = site().job,
                                                                     .device = site().device,
                                                                     .is_named = settings_.btl == choice,
                                                                     .tcp = site().tcp});
  epoll_event readable{EPOLLIN, {}};
  if (epoll_ctl(network_descriptor(), EPOLL_CTL_ADD, opened->wake_descriptor(), &readable) != 0)
    fail_call(Fault::other, "watch a btl's events");
  NetworkBtl& btl = *networks_.emplace(choice, std::move(opened)).first->second;
  add(btl);
  shm_.ring_own_doorbell();  // The progress thread has one more btl to arm before it sleeps.
  return btl;
}

Ref<Registration> Transports::try_expose(NetworkBtl& btl, AddressRange memory) {
  try {
    return btl.expose(memory);
  } catch (const Error& error) {
    if (!std::exchange(has_warned_of_registration_, true)) {
      trace::line("peers reach some memory by messages instead of RDMA: ", error.what());
    }
    return {};
  }
}

int Transports::poll(std::optional<Clock::time_point> now) {
  if (now) {
    for (Btl* btl : btls_) btl->keep_time(*now);
  }
  int events = 0;
  for (Btl* btl : btls_) events += btl->poll();
  return events;
}

Btl::Rest Transports::prepare_to_sleep() {
  Btl::Rest rest = Btl::Rest::until_woken;
  for (Btl* btl : btls_) rest = std::max(rest, btl->prepare_to_sleep());
  return rest;
}

}  // namespace farside
