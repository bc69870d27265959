// The accelerated btl on rdma-core, for InfiniBand and RoCE.
#include <unordered_map>

#include "btl/registry.hpp"
#include "btl/verbs/acceptor.hpp"
#include "btl/verbs/endpoint.hpp"

namespace farside::verbs {
namespace {

// How often a process that polls without sleeping spends a system call on connection events.
constexpr std::chrono::microseconds kConnectionInterval{250};
// For the chores that look at every connection.
constexpr std::chrono::milliseconds kChoreInterval{100};

class VerbsBtl final : public NetworkBtl {
 public:
  explicit VerbsBtl(const NetworkSetup& setup) : receiver_(setup.receiver), resources_(setup) {
    wake_set_.add(resources_.channel.descriptor());
    wake_set_.add(resources_.queues.descriptor());
  }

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
  RdmaCounters counters() const override { return resources_.common.counters; }

  Ref<Registration> expose(AddressRange memory) override {
    const Ref<rdma::PinnedMemory> pinned = resources_.common.cache.pin_window(memory, "verbs");
    return Ref<Registration>(new VerbsRegistration(pinned, pinned ? pinned->remote_key() : 0));
  }

  // The order lets what a peer finished before it left take effect before its endpoint breaks down.
  int poll() override {
    int events = std::exchange(looks_at_connections_, false) ? resources_.channel.dispatch() : 0;
    events += resources_.queues.sent().drain(VerbsEndpoint::complete);
    resources_.credits += std::exchange(resources_.stranded_credits, 0);
    events += resources_.queues.deliver(receiver_);
    if (last_look_ - last_chores_ >= kChoreInterval) do_chores();
    resources_.needs_poll = false;
    return events + resources_.common.advance_backlog();
  }

  void keep_time(Clock::time_point now) override {
    if (now - last_look_ < kConnectionInterval) return;
    last_look_ = now;
    looks_at_connections_ = true;
  }

  Rest prepare_to_sleep() override {
    looks_at_connections_ = true;  // They may be what ends the sleep.
    return !resources_.needs_poll && resources_.queues.arm() ? Rest::until_woken : Rest::not_now;
  }
  int wake_descriptor() const override { return wake_set_.descriptor(); }

 private:
  void do_chores() {
    last_chores_ = last_look_;
    for (const auto& [process, endpoint] : endpoints_) endpoint->check_deadline(last_chores_);
    acceptor_.release_closed(last_chores_);
    resources_.common.cache.forget_unmapped();
  }

  Receiver& receiver_;
  Resources resources_;
  Acceptor acceptor_{resources_};
  WakeSet wake_set_;
  std::unordered_map<uint64_t, Ref<VerbsEndpoint>> endpoints_;
  Clock::time_point last_look_;
  Clock::time_point last_chores_;
  bool looks_at_connections_ = false;
};

}  // namespace
}  // namespace farside::verbs

namespace farside {

std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup& setup) { return std::make_unique<verbs::VerbsBtl>(setup); }

}  // namespace farside
