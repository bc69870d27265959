// The btl on libfabric: messages on a reliable datagram endpoint, and RDMA where the provider's NIC does it.
#include <algorithm>
#include <unordered_map>

#include "btl/ofi/endpoint.hpp"
#include "btl/registry.hpp"
#include "common/trace.hpp"

namespace farside::ofi {
namespace {

// The provider keeps what arrives beyond these.
constexpr size_t kMostReceives = 32;
constexpr size_t kCompletionsPerRead = 32;
constexpr std::chrono::milliseconds kChoreInterval{250};

// Starts the btl's address. The provider's name for the endpoint follows.
struct Card {
  std::array<char, 32> provider;
  uint32_t address_format;
  uint32_t name_length;
  FrameLimits limits;
};

class OfiBtl final : public NetworkBtl {
 public:
  explicit OfiBtl(const NetworkSetup& setup)
      : receiver_(setup.receiver),
        resources_(setup),
        receives_(std::clamp<size_t>(port().info().rx_attr->size, 1, kMostReceives)),
        frames_(port(), receives_.size() * resources_.limits.largest) {
    const std::vector<std::byte> name = port().name();
    card_ = {{}, port().info().addr_format, static_cast<uint32_t>(name.size()), resources_.limits};
    std::string_view(port().info().fabric_attr->prov_name).copy(card_.provider.data(), card_.provider.size() - 1);
    address_.resize(sizeof card_ + name.size());
    std::memcpy(address_.data(), &card_, sizeof card_);
    std::ranges::copy(name, address_.begin() + sizeof card_);

    for (size_t i = 0; i < receives_.size(); ++i) {
      receives_[i].local = {frames_.data() + i * resources_.limits.largest, resources_.limits.largest};
      idle_receives_.push_back(&receives_[i]);
    }
    try {
      post_receives();
    } catch (...) {
      port().close_endpoint();
      throw;
    }
  }

  ~OfiBtl() override {
    port().close_endpoint();
    resources_.slots.clear();  // They count in their endpoints' shares.
  }

  Bytes address() const override { return address_; }
  std::string device() const override { return resources_.port.describe(); }

  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    if (const auto found = endpoints_.find(process); found != endpoints_.end()) return *found->second;
    Card peer{};
    if (address.size() >= sizeof peer) std::memcpy(&peer, address.data(), sizeof peer);
    if (peer.name_length == 0 || peer.name_length > address.size() - sizeof peer || peer.provider.back() != '\0')
      fail(Fault::other, "the peer's address is not one of btl/ofi");
    if (peer.provider != card_.provider || peer.address_format != card_.address_format) {
      fail(Fault::other, "libfabric's provider is ", card_.provider.data(), " here, but the peer has ",
           peer.provider == card_.provider ? "another kind of address" : peer.provider.data());
    }
    const fi_addr_t destination = port().add_peer(address.subspan(sizeof peer, peer.name_length));
    const FrameLimits limits = peer.limits.largest < card_.limits.largest ? peer.limits : card_.limits;
    if (trace::enabled(trace::Topic::connect))
      trace::line("ofi connects to process ", RemoteAddress(process), " over ", device());
    return *endpoints_.emplace(process, make_ref<OfiEndpoint>(resources_, destination, limits)).first->second;
  }

  bool is_accelerated() const override { return resources_.port.has_rdma(); }
  RdmaCounters counters() const override { return resources_.common.counters; }

  Ref<Registration> expose(AddressRange memory) override {
    const Ref<rdma::PinnedMemory> pinned = resources_.common.cache.pin_window(memory, "libfabric");
    const uint64_t base = port().takes_virtual_addresses() ? 0 : memory.start.value();
    return Ref<Registration>(new OfiRegistration(pinned, {pinned ? pinned->remote_key() : 0, base}));
  }

  int poll() override {
    const int events = read_completions();
    if (!idle_receives_.empty()) post_receives();
    return events + resources_.common.advance_backlog();
  }

  void keep_time(Clock::time_point now) override {
    resources_.now = now;
    if (now - last_chores_ < kChoreInterval) return;
    last_chores_ = now;
    resources_.common.cache.forget_unmapped();
    if (!resources_.is_tcp || resources_.spare_slots.size() == resources_.slots.size()) return;
    for (const auto& [process, endpoint] : endpoints_) endpoint->knock_if_stuck();
  }

  // Nothing announces that a provider has room again.
  Rest prepare_to_sleep() override {
    const bool must_retry = !resources_.common.backlog.empty() || !idle_receives_.empty();
    return std::max(port().prepare_to_sleep(), must_retry ? Rest::briefly : Rest::until_woken);
  }
  int wake_descriptor() const override { return resources_.port.wake_descriptor(); }

 private:
  Port& port() { return resources_.port; }
  static Posted& posted_for(void* context) { return *static_cast<Posted*>(static_cast<fi_context2*>(context)); }

  void post_receives() {
    for (; !idle_receives_.empty(); idle_receives_.pop_back()) {
      Posted& receive = *idle_receives_.back();
      const ssize_t result =
          fi_recv(port().endpoint(), receive.local.iov_base, receive.local.iov_len,
                  reinterpret_cast<void*>(frames_.local_key()), FI_ADDR_UNSPEC, static_cast<fi_context2*>(&receive));
      if (result == -FI_EAGAIN) return;
      check(result, "post a receive");
    }
  }

  int read_completions() {
    std::array<fi_cq_msg_entry, kCompletionsPerRead> entries;
    const ssize_t count = fi_cq_read(port().queue(), entries.data(), entries.size());
    if (count == -FI_EAGAIN) return 0;
    if (count == -FI_EAVAIL) return read_failure();
    check(count, "read its completion queue");
    for (const fi_cq_msg_entry& entry : std::span(entries).first(count)) {
      Posted& posted = posted_for(entry.op_context);
      if (posted.endpoint) {
        posted.endpoint->complete(posted);
      } else {
        if (entry.len > 0) receiver_.receive({{static_cast<const std::byte*>(posted.local.iov_base), entry.len}, {}});
        idle_receives_.push_back(&posted);
      }
    }
    return static_cast<int>(count);
  }

  int read_failure() {
    struct {
      fi_cq_err_entry entry;
      uint64_t source;  // Later versions have a further field.
    } failure{};
    if (fi_cq_readerr(port().queue(), &failure.entry, 0) <= 0) return 0;
    const char* reason = library().fi_strerror(std::abs(failure.entry.err));
    if (!failure.entry.op_context) fail(Fault::other, "libfabric reports: ", reason);
    Posted& posted = posted_for(failure.entry.op_context);
    if (OfiEndpoint* endpoint = posted.endpoint) {
      endpoint->abandon(text("libfabric reports: ", reason));
      endpoint->complete(posted);
    } else {
      idle_receives_.push_back(&posted);  // The connection broke, which its sender learns and reports.
    }
    return 1;
  }

  Receiver& receiver_;
  Resources resources_;
  std::vector<Posted> receives_;
  std::vector<Posted*> idle_receives_;
  rdma::PinnedBuffer frames_;
  Card card_{};
  std::vector<std::byte> address_;
  std::unordered_map<uint64_t, Ref<OfiEndpoint>> endpoints_;
  Clock::time_point last_chores_;
};

}  // namespace
}  // namespace farside::ofi

namespace farside {

std::unique_ptr<NetworkBtl> open_ofi(const NetworkSetup& setup) { return std::make_unique<ofi::OfiBtl>(setup); }

}  // namespace farside
