#include "btl/ucx/ucx_btl.hpp"

#include <cstdlib>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "btl/ucx/library.hpp"

namespace farside {
namespace {

constexpr unsigned kFrameHandler = 0;
// A frame fits one TCP segment of UCX, so it leaves from the user's buffer and is executed where it is received.
constexpr size_t kSegment = 258 * kKiB;
constexpr FrameLimits kLimits{.largest = kSegment - kKiB, .batch = 32 * kKiB};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

// UCX warns about a setting for a transport that is left out.
bool may_use_tcp() {
  const char* chosen = std::getenv("UCX_TLS");
  if (!chosen) return true;
  const std::string_view list = chosen;
  return list == "all" || list.starts_with('^') != (list.find("tcp") != std::string_view::npos);
}

Owned<ucp_config_t*> make_config() {
  ucp_config_t* read = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &read), "read its settings");
  Owned<ucp_config_t*> config(read, ucx().ucp_config_release);
  const auto set = [&](const std::string& name, const std::string& value) {
    check_ucx(ucx().ucp_config_modify(read, name.c_str(), value.c_str()), "take a setting");
  };
  if (!std::getenv("UCX_TLS")) set("TLS", "^sm");  // btl/shm serves the host.
  set("MAX_EAGER_RAILS", "1");
  if (may_use_tcp()) {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    ucx().ucp_get_version(&major, &minor, &release);
    const std::string tcp = major == 1 && minor < 17 ? "" : "TCP_";  // The names gained a prefix.
    set(tcp + "RX_SEG_SIZE", std::to_string(kSegment));
    set(tcp + "PUT_ENABLE", "n");
    set("ZCOPY_THRESH", "4k");
  }
  return config;
}

// Without UCP_FEATURE_RMA and the atomics: over TCP, UCX would emulate them with no bounds check.
Owned<ucp_context_h> make_context(WatchUnmaps watch_unmaps) {
  // UCX and Open MPI both patch munmap to keep their registration caches right, and only one of them can.
  if (watch_unmaps(ucx().ucm_vm_munmap)) ucx().ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, make_config().get(), &context), "start");
  return {context, ucx().ucp_cleanup};
}

Owned<ucp_worker_h> make_worker(ucp_context_h context) {
  ucp_worker_params_t params{};
  params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check_ucx(ucx().ucp_worker_create(context, &params, &worker), "create a worker");
  return {worker, ucx().ucp_worker_destroy};
}

class UcxEndpoint final : public Endpoint {
 public:
  UcxEndpoint(ucp_worker_h worker, Bytes address) : Endpoint(kLimits), worker_(worker) {
    ucp_ep_params_t params{};
    params.field_mask =
        UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.address = reinterpret_cast<const ucp_address_t*>(address.data());
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler = {
        [](void* self, ucp_ep_h, ucs_status_t status) { static_cast<UcxEndpoint*>(self)->note(status); }, this};
    check_ucx(ucx().ucp_ep_create(worker, &params, &endpoint_), "reach a peer");
  }

  // Windows have drained their messages by now, and the peer may be gone.
  ~UcxEndpoint() override {
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_EP_CLOSE_FLAG_FORCE;
    void* closing = ucx().ucp_ep_close_nbx(endpoint_, &params);
    if (!UCS_PTR_IS_PTR(closing)) return;
    while (ucx().ucp_request_check_status(closing) == UCS_INPROGRESS) ucx().ucp_worker_progress(worker_);
    ucx().ucp_request_free(closing);
  }

  void send(MessagePtr message) override {
    if (!failure().empty()) return;
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    params.flags = UCP_AM_SEND_FLAG_EAGER;
    params.user_data = message.get();
    params.cb.send = [](void* request, ucs_status_t, void* sent) {
      RecycleMessage()(static_cast<Message*>(sent));
      ucx().ucp_request_free(request);
    };
    Bytes header = message->head();
    Bytes data = message->payload();
    if (data.empty()) std::swap(header, data);
    void* request = ucx().ucp_am_send_nbx(endpoint_, kFrameHandler, header.data(), header.size(), data.data(),
                                          data.size(), &params);
    if (UCS_PTR_IS_ERR(request)) note(UCS_PTR_STATUS(request));
    if (UCS_PTR_IS_PTR(request)) std::ignore = message.release();  // The callback owns it now.
  }

 private:
  void note(ucs_status_t status) { break_down(text("UCX reports: ", ucx().ucs_status_string(status))); }

  ucp_worker_h worker_;
  ucp_ep_h endpoint_ = nullptr;
};

class UcxBtl final : public NetworkBtl {
 public:
  UcxBtl(Receiver& receiver, WatchUnmaps watch_unmaps)
      : context_(make_context(watch_unmaps)), worker_(make_worker(context_.get())) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                         UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS;
    handler.id = kFrameHandler;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = deliver;
    handler.arg = &receiver;
    check_ucx(ucx().ucp_worker_set_am_recv_handler(worker_.get(), &handler), "set a handler");
    check_ucx(ucx().ucp_worker_get_efd(worker_.get(), &wake_descriptor_), "signal events");

    ucp_address_t* address = nullptr;
    size_t length = 0;
    check_ucx(ucx().ucp_worker_get_address(worker_.get(), &address, &length), "tell its address");
    address_.assign(reinterpret_cast<std::byte*>(address), reinterpret_cast<std::byte*>(address) + length);
    ucx().ucp_worker_release_address(worker_.get(), address);
  }

  Bytes address() const override { return address_; }

  Endpoint& endpoint(uint64_t process, Bytes address) override {
    std::unique_ptr<UcxEndpoint>& endpoint = endpoints_[process];
    if (!endpoint) endpoint = std::make_unique<UcxEndpoint>(worker_.get(), address);
    return *endpoint;
  }

  int poll() override { return static_cast<int>(ucx().ucp_worker_progress(worker_.get())); }
  Rest prepare_to_sleep() override {
    const ucs_status_t status = ucx().ucp_worker_arm(worker_.get());
    if (status == UCS_OK) return Rest::until_woken;
    return status == UCS_ERR_BUSY ? Rest::not_now : Rest::briefly;
  }
  int wake_descriptor() const override { return wake_descriptor_; }

 private:
  static ucs_status_t deliver(void* receiver, const void* header, size_t header_length, void* data, size_t length,
                              const ucp_am_recv_param_t* params) {
    if ((params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;  // No peer of ours sends these.
    Frame frame{{static_cast<const std::byte*>(header), header_length}, {static_cast<const std::byte*>(data), length}};
    if (frame.head.empty()) std::swap(frame.head, frame.tail);
    static_cast<Receiver*>(receiver)->receive(frame);
    return UCS_OK;
  }

  Owned<ucp_context_h> context_;
  Owned<ucp_worker_h> worker_;
  std::unordered_map<uint64_t, std::unique_ptr<UcxEndpoint>> endpoints_;
  std::vector<std::byte> address_;
  int wake_descriptor_ = -1;
};

}  // namespace

std::unique_ptr<NetworkBtl> open_ucx(Receiver& receiver, WatchUnmaps watch_unmaps) {
  const SignalsBlocked blocked;  // UCX starts a thread.
  return std::make_unique<UcxBtl>(receiver, watch_unmaps);
}

}  // namespace farside
