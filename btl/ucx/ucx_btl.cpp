#include "btl/ucx/ucx_btl.hpp"

#include <sys/epoll.h>

#include <optional>
#include <unordered_map>
#include <vector>

#include "btl/ucx/rdma.hpp"
#include "btl/ucx/worker.hpp"
#include "common/trace.hpp"

namespace farside {
namespace {

constexpr unsigned kFrameHandler = 0;
// A frame fits one TCP segment of UCX, so it leaves from the user's buffer and is executed where it is received.
constexpr size_t kSegment = 258 * kKiB;
constexpr FrameLimits kLimits{.largest = kSegment - kKiB, .batch = 32 * kKiB};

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
    settings.emplace_back(tcp + "RX_SEG_SIZE", std::to_string(kSegment));
    settings.emplace_back(tcp + "PUT_ENABLE", "n");
    settings.emplace_back("ZCOPY_THRESH", "4k");
  }
  return settings;
}

// The two workers' addresses follow it. A process without RDMA has only the first.
struct AddressLengths {
  uint32_t messages;
  uint32_t rdma;
};

AddressLengths lengths_in(Bytes address) {
  AddressLengths lengths{};
  std::memcpy(&lengths, address.data(), sizeof lengths);
  return lengths;
}

class UcxEndpoint final : public NetworkEndpoint {
 public:
  UcxEndpoint(UcxRdma* rdma, RdmaCounters& counters, uint64_t process, Bytes address)
      : NetworkEndpoint(kLimits), counters_(counters), rdma_(rdma), process_(process) {
    const AddressLengths lengths = lengths_in(address);
    const Bytes for_messages = address.subspan(sizeof lengths, lengths.messages);
    const Bytes for_rdma = address.subspan(sizeof lengths + lengths.messages, rdma ? lengths.rdma : 0);
    message_address_.assign(for_messages.begin(), for_messages.end());
    rdma_address_.assign(for_rdma.begin(), for_rdma.end());
  }

  // Throws if no transport reaches the peer.
  void connect(const UcxWorker& worker) {
    try {
      messages_.emplace(worker, std::exchange(message_address_, {}), [this](ucs_status_t status) { note(status); });
      trace_connection("messages", *messages_);
    } catch (...) {
      break_down(current_error().what());
      early_.clear();
      throw;
    }
    for (MessagePtr& message : std::exchange(early_, {})) send(std::move(message));
  }

  void send(MessagePtr message) override {
    if (!failure().empty()) return;
    if (!messages_) return early_.push_back(std::move(message));
    ++counters_.sends;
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
    void* request = ucx().ucp_am_send_nbx(messages_->handle(), kFrameHandler, header.data(), header.size(), data.data(),
                                          data.size(), &params);
    if (UCS_PTR_IS_ERR(request)) note(UCS_PTR_STATUS(request));
    if (UCS_PTR_IS_PTR(request)) std::ignore = message.release();  // The callback owns it now.
  }

  std::unique_ptr<RemoteRegion> open_region(Bytes key) override {
    if (const std::vector<std::byte> address = std::exchange(rdma_address_, {}); !address.empty()) {
      try {
        trace_connection("RDMA",
                         lane_.emplace(rdma_->worker(), address, [this](ucs_status_t status) { note(status); }));
      } catch (const Error&) {
        return nullptr;  // The two devices are on different networks.
      }
    }
    return lane_ ? rdma_->open_region(*lane_, key) : nullptr;
  }

 private:
  void note(ucs_status_t status) { break_down(text("UCX reports: ", ucx().ucs_status_string(status))); }
  void trace_connection(const char* purpose, const UcxConnection& connection) const {
    if (!trace::enabled(trace::Topic::connect)) return;
    trace::line("ucx connects to process ", RemoteAddress(process_), " for ", purpose, " over ", connection.lanes());
  }

  RdmaCounters& counters_;
  UcxRdma* rdma_;
  uint64_t process_;
  // The addresses are kept until they are used.
  std::vector<std::byte> message_address_;
  std::vector<std::byte> rdma_address_;
  std::vector<MessagePtr> early_;
  std::optional<UcxConnection> messages_;
  std::optional<UcxConnection> lane_;
};

class UcxBtl final : public NetworkBtl {
 public:
  explicit UcxBtl(Receiver& receiver) : worker_(UCP_FEATURE_AM, message_settings()), rdma_(UcxRdma::open(counters_)) {
    ucp_am_handler_param_t handler{};
    handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                         UCP_AM_HANDLER_PARAM_FIELD_ARG | UCP_AM_HANDLER_PARAM_FIELD_FLAGS;
    handler.id = kFrameHandler;
    handler.flags = UCP_AM_FLAG_WHOLE_MSG;
    handler.cb = deliver;
    handler.arg = &receiver;
    check_ucx(ucx().ucp_worker_set_am_recv_handler(worker_.handle(), &handler), "set a handler");

    const Bytes rdma_address = rdma_ ? rdma_->worker().address() : Bytes();
    const AddressLengths lengths{static_cast<uint32_t>(worker_.address().size()),
                                 static_cast<uint32_t>(rdma_address.size())};
    for (const Bytes part : {Bytes(std::as_bytes(std::span(&lengths, 1))), worker_.address(), rdma_address}) {
      address_.insert(address_.end(), part.begin(), part.end());
    }
    if (rdma_) join_wake_descriptors();
  }

  Bytes address() const override { return address_; }

  NetworkEndpoint& endpoint(uint64_t process, Bytes address) override {
    if (const auto known = endpoints_.find(process); known != endpoints_.end()) return *known->second;
    const Ref<UcxEndpoint> endpoint = make_ref<UcxEndpoint>(rdma_.get(), counters_, process, address);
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
    const int events = worker_.poll();
    delivering_ = false;
    connect_new_endpoints();
    return events + (rdma_ ? rdma_->poll() : 0);
  }
  Rest prepare_to_sleep() override {
    return std::max(worker_.prepare_to_sleep(), rdma_ ? rdma_->worker().prepare_to_sleep() : Rest::until_woken);
  }
  int wake_descriptor() const override { return rdma_ ? both_workers_.descriptor() : worker_.wake_descriptor(); }

 private:
  static ucs_status_t deliver(void* receiver, const void* header, size_t header_length, void* data, size_t length,
                              const ucp_am_recv_param_t* params) {
    if ((params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0) return UCS_OK;  // No peer of ours sends these.
    Frame frame{{static_cast<const std::byte*>(header), header_length}, {static_cast<const std::byte*>(data), length}};
    if (frame.head.empty()) std::swap(frame.head, frame.tail);
    static_cast<Receiver*>(receiver)->receive(frame);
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

  void join_wake_descriptors() {
    both_workers_ = File(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor");
    epoll_event readable{EPOLLIN, {}};
    for (const int descriptor : {worker_.wake_descriptor(), rdma_->worker().wake_descriptor()}) {
      if (epoll_ctl(both_workers_.descriptor(), EPOLL_CTL_ADD, descriptor, &readable) != 0) {
        fail_call(Fault::other, "watch UCX's events");
      }
    }
  }

  RdmaCounters counters_;
  UcxWorker worker_;
  std::unique_ptr<UcxRdma> rdma_;
  File both_workers_;
  std::unordered_map<uint64_t, Ref<UcxEndpoint>> endpoints_;
  std::vector<UcxEndpoint*> unconnected_;
  bool delivering_ = false;
  std::vector<std::byte> address_;
};

}  // namespace

std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup& setup) {
  // UCX and Open MPI both patch munmap to keep their registration caches right, and only one of them can.
  if (setup.watch_unmaps(ucx().ucm_vm_munmap)) ucx().ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
  return std::make_unique<UcxBtl>(setup.receiver);
}

}  // namespace farside
