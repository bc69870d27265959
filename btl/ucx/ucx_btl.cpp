// The btl on UCX: active messages on any transport, and RDMA where there is a device for it.
#include <unordered_map>
#include <vector>

#include "btl/rdma/nic.hpp"
#include "btl/registry.hpp"
#include "btl/ucx/endpoint.hpp"

namespace farside {
namespace {

// An RDMA device without a port stands for its first.
std::string as_ucx_calls(const std::string& device) {
  return access(text("/sys/class/infiniband/", device).c_str(), F_OK) == 0 ? device + ":1" : device;
}

class UcxBtl final : public NetworkBtl {
 public:
  UcxBtl(const NetworkSetup& setup, const UcxPlan& plan, std::string device)
      : receiver_(setup.receiver),
        worker_(std::make_unique<UcxWorker>(UCP_FEATURE_AM, plan.messages, setup.job)),
        common_{std::move(device)} {
    try {
      if (plan.rdma) common_.rdma = std::make_unique<UcxRdma>(common_.counters, *plan.rdma, setup.job);
    } catch (const Error&) {
      if (!setup.is_named) throw;  // Otherwise messages still work.
    }
    handle_frames();

    const Bytes rdma_address = common_.rdma ? common_.rdma->worker().address() : Bytes();
    const UcxAddressLengths lengths{static_cast<uint32_t>(worker_->address().size()),
                                    static_cast<uint32_t>(rdma_address.size())};
    for (const Bytes part : {Bytes(std::as_bytes(std::span(&lengths, 1))), worker_->address(), rdma_address}) {
      address_.insert(address_.end(), part.begin(), part.end());
    }
    wakers_.add(worker_->wake_descriptor());
    if (common_.rdma) wakers_.add(common_.rdma->worker().wake_descriptor());
  }

  ~UcxBtl() override {
    const QuietUcx quiet;
    is_closing_ = true;
    for (const auto& [process, endpoint] : endpoints_) endpoint->close();
    for (const auto& [process, endpoint] : endpoints_) endpoint->await_closed();
    common_.rdma.reset();
    worker_.reset();
  }

  Bytes address() const override { return address_; }

  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    if (const auto known = endpoints_.find(process); known != endpoints_.end()) return *known->second;
    const Ref<UcxEndpoint> endpoint = make_ref<UcxEndpoint>(common_, process, address);
    // Connecting comes last, because UCX can abort if an endpoint is closed as soon as it is made.
    unconnected_.reserve(unconnected_.size() + 1);
    endpoints_.emplace(process, endpoint);
    try {
      delivering_ ? unconnected_.push_back(endpoint.get()) : endpoint->connect(*worker_);
    } catch (...) {
      endpoints_.erase(process);  // The next window tries again.
      throw;
    }
    return *endpoint;
  }

  std::string device() const override { return common_.device; }
  bool is_accelerated() const override { return common_.rdma != nullptr; }
  Ref<Registration> expose(AddressRange memory) override { return common_.rdma->expose(memory); }
  RdmaCounters counters() const override { return common_.counters; }

  int poll() override {
    const QuietUcx quiet;
    if (std::exchange(common_.has_broken_endpoint, false)) close_broken_endpoints();
    delivering_ = true;
    int events = worker_->poll();
    delivering_ = false;
    connect_new_endpoints();
    if (common_.rdma) events += common_.rdma->poll();
    return events;
  }
  Rest prepare_to_sleep() override {
    if (common_.has_broken_endpoint) return Rest::not_now;
    return std::max(worker_->prepare_to_sleep(), common_.rdma ? common_.rdma->prepare_to_sleep() : Rest::until_woken);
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
    check_ucx(ucx().ucp_worker_set_am_recv_handler(worker_->handle(), &handler), "set a handler");
  }

  static ucs_status_t on_frame(void* btl, const void* header, size_t header_length, void* data, size_t length,
                               const ucp_am_recv_param_t* params) {
    if ((params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;  // No peer of ours sends these.
    Frame frame{{static_cast<const std::byte*>(header), header_length}, {static_cast<const std::byte*>(data), length}};
    if (frame.head.empty()) std::swap(frame.head, frame.tail);
    if (UcxBtl& self = *static_cast<UcxBtl*>(btl); !self.is_closing_) self.receiver_.receive(frame);
    return UCS_OK;
  }

  // Never during a delivery: UCX's TCP transport would hand the socket's buffer, which it is still reading, to the new
  // endpoint, and crash.
  void connect_new_endpoints() {
    while (!unconnected_.empty()) {
      UcxEndpoint* endpoint = unconnected_.back();
      unconnected_.pop_back();
      endpoint->connect(*worker_);
    }
  }

  void close_broken_endpoints() {
    for (const auto& [process, endpoint] : endpoints_) {
      if (!endpoint->failure().empty()) endpoint->close();
    }
  }

  Receiver& receiver_;
  // The workers go before the endpoints, which hear of the requests that end with them.
  std::unique_ptr<UcxWorker> worker_;
  UcxEndpoint::Common common_;
  WakeSet wakers_;
  std::unordered_map<uint64_t, Ref<UcxEndpoint>> endpoints_;
  std::vector<UcxEndpoint*> unconnected_;
  bool delivering_ = false;
  bool is_closing_ = false;
  std::vector<std::byte> address_;
};

}  // namespace

std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup& setup) {
  const bool has_verbs_device = rdma::host_has_verbs_device();
  if (!setup.is_named && !has_verbs_device) fail(Fault::other, "there is no RDMA device");
  const QuietUcx quiet;
  UcxSituation situation = read_ucx_situation();
  if (!setup.device.empty()) situation.devices = as_ucx_calls(setup.device);
  situation.has_verbs_device = has_verbs_device;
  situation.is_named = setup.is_named;
  const UcxPlan plan = plan_ucx(situation);
  // UCX and Open MPI both patch munmap to keep their registration caches right, and only one of them can.
  if (setup.watch_unmaps(ucx().ucm_vm_munmap)) ucx().ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
  return std::make_unique<UcxBtl>(setup, plan,
                                  text("transports ", situation.transports, " on devices ", situation.devices));
}

}  // namespace farside
