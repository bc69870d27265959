#include "btl/verbs/verbs_btl.hpp"

#include <sys/epoll.h>

#include <unordered_map>

#include "btl/verbs/acceptor.hpp"
#include "btl/verbs/endpoint.hpp"

namespace farside::verbs {
namespace {

// How often a process that polls without sleeping spends a system call on connection events.
constexpr std::chrono::microseconds kConnectionInterval{250};
// For the chores that look at every connection.
constexpr std::chrono::milliseconds kChoreInterval{100};

class VerbsRegistration final : public Registration {
 public:
  // Empty memory has no registration, and needs none.
  explicit VerbsRegistration(Ref<rdma::PinnedMemory> memory)
      : memory_(std::move(memory)), key_(memory_ ? memory_->remote_key() : 0) {}

  Bytes key() const override { return std::as_bytes(std::span(&key_, 1)); }

 private:
  Ref<rdma::PinnedMemory> memory_;
  uint32_t key_;
};

File watch_descriptors(std::initializer_list<int> descriptors) {
  File set(epoll_create1(EPOLL_CLOEXEC), "create an epoll set");
  for (const int descriptor : descriptors) {
    epoll_event interest{EPOLLIN, {}};
    check_call(epoll_ctl(set.descriptor(), EPOLL_CTL_ADD, descriptor, &interest), "watch an event channel");
  }
  return set;
}

class VerbsBtl final : public NetworkBtl {
 public:
  explicit VerbsBtl(const NetworkSetup& setup)
      : receiver_(setup.receiver),
        resources_(setup),
        acceptor_(resources_.channel, resources_.device, resources_.queues, setup.process),
        wake_set_(watch_descriptors({resources_.channel.descriptor(), resources_.queues.descriptor()})) {}

  Bytes address() const override { return acceptor_.contact().bytes(); }

  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    if (const auto found = endpoints_.find(process); found != endpoints_.end()) return *found->second;
    Contact peer = Contact::parse(address);
    peer.process = process;  // If the address is another's, its listener says so.
    return *endpoints_.emplace(process, make_ref<VerbsEndpoint>(resources_, peer)).first->second;
  }

  std::string device() const override { return resources_.device.name(); }
  bool is_accelerated() const override { return true; }
  bool has_atomics() const override { return resources_.device.has_atomics(); }
  RdmaCounters counters() const override { return resources_.counters; }

  Ref<Registration> expose(AddressRange memory) override {
    return Ref<Registration>(new VerbsRegistration(resources_.cache.pin_window(memory, "verbs")));
  }

  // The order lets what a peer finished before it left take effect before its endpoint breaks down.
  int poll() override {
    int events = std::exchange(looks_at_connections_, false) ? resources_.channel.dispatch() : 0;
    events += resources_.queues.sent().drain(VerbsEndpoint::complete);
    resources_.credits += std::exchange(resources_.stranded_credits, 0);
    events += resources_.queues.deliver(receiver_);
    if (std::exchange(does_chores_, false)) do_chores();
    resources_.needs_poll = false;
    if (!resources_.backlog.empty()) events += advance_backlog();
    return events;
  }

  void keep_time(Clock::time_point now) override {
    if (now - last_look_ < kConnectionInterval) return;
    last_look_ = now;
    looks_at_connections_ = true;
    if (now - last_chores_ < kChoreInterval) return;
    last_chores_ = now;
    does_chores_ = true;
  }

  Rest prepare_to_sleep() override {
    looks_at_connections_ = true;  // They may be what ends the sleep.
    return !resources_.needs_poll && resources_.queues.arm() ? Rest::until_woken : Rest::not_now;
  }
  int wake_descriptor() const override { return wake_set_.descriptor(); }

 private:
  int advance_backlog() {
    advancing_.clear();
    advancing_.swap(resources_.backlog);
    int events = 0;
    for (VerbsEndpoint* endpoint : advancing_) events += endpoint->advance();
    return events;
  }

  void do_chores() {
    for (const auto& [process, endpoint] : endpoints_) endpoint->check_deadline(last_chores_);
    acceptor_.release_closed(last_chores_);
    resources_.cache.forget_unmapped();
  }

  Receiver& receiver_;
  Resources resources_;
  Acceptor acceptor_;
  File wake_set_;
  std::unordered_map<uint64_t, Ref<VerbsEndpoint>> endpoints_;
  std::vector<VerbsEndpoint*> advancing_;
  Clock::time_point last_look_;
  Clock::time_point last_chores_;
  bool looks_at_connections_ = false;
  bool does_chores_ = false;
};

}  // namespace
}  // namespace farside::verbs

namespace farside {

std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup& setup) { return std::make_unique<verbs::VerbsBtl>(setup); }

}  // namespace farside
