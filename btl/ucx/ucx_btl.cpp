#include "btl/ucx/ucx_btl.hpp"

#include <sys/epoll.h>

#include <optional>
#include <unordered_map>
#include <vector>

#include "btl/ucx/endpoint.hpp"

namespace farside {
namespace {

UcxWorker::Settings message_settings() {
  UcxWorker::Settings settings{{"MAX_EAGER_RAILS", "1"}};
  if (!std::getenv("UCX_TLS")) settings.emplace_back("TLS", "^sm");  // btl/shm serves the host.
  // UCX warns about a setting for a transport that is left out.
  if (ucx_may_use({"tcp"})) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ucx().ucp_get_version(&major, &minor, &release);
    const std::string tcp = major == 1 && minor < 17 ? "" : "TCP_";  // The names gained a prefix.
    settings.emplace_back(tcp + "RX_SEG_SIZE", std::to_string(kUcxSegment));
    settings.emplace_back(tcp + "PUT_ENABLE", "n");
    settings.emplace_back("ZCOPY_THRESH", "4k");
  }
  return settings;
}

class UcxBtl final : public NetworkBtl {
 public:
  explicit UcxBtl(const NetworkSetup& setup)
      : receiver_(setup.receiver),
        worker_(UCP_FEATURE_AM, message_settings()),
        rdma_(UcxRdma::open(counters_)),
        common_{counters_, rdma_.get()} {
    handle_frames();

    const Bytes rdma_address = rdma_ ? rdma_->worker().address() : Bytes();
    const UcxAddressLengths lengths{static_cast<uint32_t>(worker_.address().size()),
                                    static_cast<uint32_t>(rdma_address.size())};
    for (const Bytes part : {Bytes(std::as_bytes(std::span(&lengths, 1))), worker_.address(), rdma_address}) {
      address_.insert(address_.end(), part.begin(), part.end());
    }
    wake_with(worker_.wake_descriptor());
    if (rdma_) wake_with(rdma_->worker().wake_descriptor());
  }

  // Closing an endpoint polls, and a delivery may then look for its own.
  ~UcxBtl() override { std::exchange(endpoints_, {}); }

  Bytes address() const override { return address_; }

  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    if (const auto known = endpoints_.find(process); known != endpoints_.end()) return *known->second;
    const Ref<UcxEndpoint> endpoint = make_ref<UcxEndpoint>(common_, process, address);
    // Connecting comes last, because UCX can abort if an endpoint is closed as soon as it is made.
    unconnected_.reserve(unconnected_.size() + 1);
    endpoints_.emplace(process, endpoint);
    try {
      delivering_ ? unconnected_.push_back(endpoint.get()) : endpoint->connect(worker_);
    } catch (...) {
      endpoints_.erase(process);  // The next window tries again.
      throw;
    }
    return *endpoint;
  }

  bool is_accelerated() const override { return rdma_ != nullptr; }
  bool has_atomics() const override { return false; }
  Ref<Registration> expose(AddressRange memory) override { return rdma_->expose(memory); }
  RdmaCounters counters() const override { return counters_; }

  int poll() override {
    delivering_ = true;
    int events = worker_.poll();
    delivering_ = false;
    connect_new_endpoints();
    if (rdma_) events += rdma_->poll();
    return events;
  }
  Rest prepare_to_sleep() override {
    return std::max(worker_.prepare_to_sleep(), rdma_ ? rdma_->worker().prepare_to_sleep() : Rest::until_woken);
  }
  int wake_descriptor() const override { return wakers_.descriptor(); }

 private:
  void handle_frames() {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                         UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS;
    handler.id = kFrameHandler;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = on_frame;
    handler.arg = this;
    check_ucx(ucx().ucp_worker_set_am_recv_handler(worker_.handle(), &handler), "set a handler");
  }

  static ucs_status_t on_frame(void* btl, const void* header, size_t header_length, void* data, size_t length,
                               const ucp_am_recv_param_t* params) {
    if ((params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;  // No peer of ours sends these.
    Frame frame{{static_cast<const std::byte*>(header), header_length}, {static_cast<const std::byte*>(data), length}};
    if (frame.head.empty()) std::swap(frame.head, frame.tail);
    static_cast<UcxBtl*>(btl)->receiver_.receive(frame);
    return UCS_OK;
  }

  // Never during a delivery: UCX's TCP transport would hand the socket's buffer, which it is still reading, to the new
  // endpoint, and crash.
  void connect_new_endpoints() {
    while (!unconnected_.empty()) {
      UcxEndpoint* endpoint = unconnected_.back();
      unconnected_.pop_back();
      endpoint->connect(worker_);
    }
  }

  void wake_with(int descriptor) const {
    epoll_event readable{EPOLLIN, {}};
    if (epoll_ctl(wakers_.descriptor(), EPOLL_CTL_ADD, descriptor, &readable) != 0)
      fail_call(Fault::other, "watch UCX's events");
  }

  Receiver& receiver_;
  RdmaCounters counters_;
  UcxWorker worker_;
  std::unique_ptr<UcxRdma> rdma_;
  UcxEndpoint::Common common_;
  File wakers_{epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor"};
  std::unordered_map<uint64_t, Ref<UcxEndpoint>> endpoints_;
  std::vector<UcxEndpoint*> unconnected_;
  bool delivering_ = false;
  std::vector<std::byte> address_;
};

}  // namespace

std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup& setup) {
  // UCX and Open MPI both patch munmap to keep their registration caches right, and only one of them can.
  if (setup.watch_unmaps(ucx().ucm_vm_munmap)) ucx().ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
  return std::make_unique<UcxBtl>(setup);
}

}  // namespace farside
