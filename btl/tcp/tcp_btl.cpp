#include "btl/tcp/tcp_btl.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <unordered_map>

#include "btl/tcp/endpoint.hpp"

namespace farside::tcp {
namespace {

// While one connection has all the traffic, the others wait at most this much longer.
constexpr auto kLookAroundInterval = std::chrono::microseconds(20);
constexpr int64_t kFewestConnections = 4;

// Half of the descriptors that are left once Open MPI has one for each rank. `newest` tells how many are taken, since
// Linux gives out the lowest number.
size_t connection_budget(const JobShape& job, const File& newest) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) fail_call(Fault::other, "get the limit on descriptors");
  const auto left = static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX)) - newest.descriptor() - job.size;
  return static_cast<size_t>(std::max(left / 2, kFewestConnections));
}

std::vector<Interface> interfaces_for(const NetworkSetup& setup) {
  std::vector<Interface> interfaces = list_interfaces();
  apply_lists(interfaces, setup.tcp, setup.device);
  return interfaces;
}

class TcpBtl final : public NetworkBtl, private ConnectionPool::Directory {
 public:
  TcpBtl(const NetworkSetup& setup, std::vector<Interface> interfaces)
      : offered_(interfaces_to_offer(interfaces)),
        listener_(listen_on(offered_, setup.tcp)),
        pool_(setup.receiver, *this, setup.process, connection_budget(setup.job, listener_.socket)),
        common_{pool_, std::move(interfaces), uint64_t{setup.tcp.timeout_seconds} * Ticker::kPerSecond} {
    Contact contact{pool_.secrets(), listener_.port, {}};
    for (const Interface& each : offered_) contact.addresses.push_back(each.subnet.address);
    address_ = contact.bytes();
    pool_.epoll().add(listener_.socket, EPOLLIN, on_call_);
    pool_.epoll().add(pool_.ticker().file(), EPOLLIN, on_tick_);
  }

  Bytes address() const override { return address_; }
  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    TcpEndpoint& found = endpoint_of(process);
    found.introduce(address);
    return found;
  }

  std::string device() const override {
    std::string names;
    for (const Interface& each : offered_) names += text(names.empty() ? "" : " or ", each.name);
    return names;
  }
  bool is_accelerated() const override { return false; }
  bool has_atomics() const override { return false; }
  Ref<Registration> expose(AddressRange) override { fail(Fault::other, "TCP has no RDMA"); }
  RdmaCounters counters() const override { return common_.counters; }

  void keep_time(Clock::time_point now) override {
    if (now - last_look_around_ < kLookAroundInterval) return;
    last_look_around_ = now;
    looks_around_ = true;
  }
  int poll() override {
    Connection* favourite = pool_.favourite();
    int events = favourite ? favourite->serve() : 0;
    if (std::exchange(looks_around_, false) || !favourite || on_progress_thread) events += pool_.epoll().dispatch();
    if (pool_.sweep()) resume(false);
    return events;
  }
  Rest prepare_to_sleep() override {
    pool_.forget_favourite();
    return Rest::until_woken;
  }
  int wake_descriptor() const override { return pool_.epoll().descriptor(); }

 private:
  template <void (TcpBtl::*Step)()>
  class Handler final : public Watcher {
   public:
    explicit Handler(TcpBtl& btl) : btl_(btl) {}
    int serve() override {
      (btl_.*Step)();
      return 0;
    }

   private:
    TcpBtl& btl_;
  };

  TcpEndpoint& endpoint_of(uint64_t process) {
    if (const auto known = endpoints_.find(process); known != endpoints_.end()) return *known->second;
    return *endpoints_.emplace(process, make_ref<TcpEndpoint>(common_, process)).first->second;
  }

  Connection::Owner& adopt(Connection& connection) override {
    TcpEndpoint& owner = endpoint_of(connection.id().caller);
    owner.adopt(connection);
    return owner;
  }

  void take_call() {
    if (!pool_.may_accept()) return set_listening(false);
    const int caller = accept4(listener_.socket.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    // For lack of descriptors or memory, the call stays in the queue, and would be reported over and over.
    if (caller < 0) return set_listening(errno == EAGAIN || errno == ECONNABORTED);
    // If this fails, the caller tries again.
    attempt([&] {
      File socket(caller, "accept a connection");
      const IpAddress called = local_address_of(socket);
      if (std::ranges::any_of(offered_, [&](const Interface& each) { return each.subnet.address == called; }))
        pool_.accept(std::move(socket));
    });
  }

  void set_listening(bool listens) {
    if (std::exchange(is_listening_, listens) == listens) return;
    pool_.epoll().change(listener_.socket, listens ? uint32_t{EPOLLIN} : 0, on_call_);
    if (!listens) pool_.ticker().start();
  }

  void tick() {
    if (!pool_.ticker().take_tick()) return;
    if (!common_.calling.empty()) pool_.ticker().start();
    pool_.tick();
    resume(true);
  }

  // Goes on with whatever has waited for time or for room.
  void resume(bool has_ticked) {
    set_listening(true);
    for (size_t i = 0; i < common_.calling.size();) {
      if (common_.calling[i]->go_on_calling(has_ticked)) {
        ++i;
      } else {
        common_.calling.erase(common_.calling.begin() + static_cast<ptrdiff_t>(i));
      }
    }
  }

  std::vector<Interface> offered_;
  Listener listener_;
  ConnectionPool pool_;
  TcpEndpoint::Common common_;
  std::unordered_map<uint64_t, Ref<TcpEndpoint>> endpoints_;
  std::vector<std::byte> address_;
  Handler<&TcpBtl::take_call> on_call_{*this};
  Handler<&TcpBtl::tick> on_tick_{*this};
  bool is_listening_ = true;
  Clock::time_point last_look_around_;
  bool looks_around_ = false;
};

}  // namespace
}  // namespace farside::tcp

namespace farside {

std::unique_ptr<NetworkBtl> open_tcp(const NetworkSetup& setup) {
  return std::make_unique<tcp::TcpBtl>(setup, tcp::interfaces_for(setup));
}

}  // namespace farside
