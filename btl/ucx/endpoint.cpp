#include "btl/ucx/endpoint.hpp"

#include "common/trace.hpp"

namespace farside {

UcxEndpoint::UcxEndpoint(Common& common, uint64_t process, Bytes address)
    : NetworkEndpoint(kUcxLimits), common_(common), process_(process) {
  UcxAddressLengths lengths{};
  std::memcpy(&lengths, address.data(), sizeof lengths);
  const Bytes for_messages = address.subspan(sizeof lengths, lengths.messages);
  const Bytes for_rdma = address.subspan(sizeof lengths + lengths.messages, common.rdma ? lengths.rdma : 0);
  message_address_.assign(for_messages.begin(), for_messages.end());
  rdma_address_.assign(for_rdma.begin(), for_rdma.end());
}

void UcxEndpoint::connect(const UcxWorker& worker) {
  if (!failure().empty()) return;
  try {
    open(messages_, worker, std::exchange(message_address_, {}), "messages");
  } catch (...) {
    break_down(current_error().what());
    early_.clear();
    throw;
  }
  for (MessagePtr& message : std::exchange(early_, {})) send(std::move(message));
}

void UcxEndpoint::send(MessagePtr message) {
  if (!failure().empty()) return;
  if (!messages_) return early_.push_back(std::move(message));
  ++common_.counters.sends;
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  params.flags = UCP_AM_SEND_FLAG_EAGER;
  params.user_data = message.get();
  params.cb.send = [](void* request, ucs_status_t status, void* sent) {
    if (status != UCS_OK) (*static_cast<UcxEndpoint**>(request))->note(status);
    RecycleMessage()(static_cast<Message*>(sent));
    ucx().ucp_request_free(request);
  };
  Bytes header = message->head();
  Bytes data = message->payload();
  if (data.empty()) std::swap(header, data);
  void* request = ucx().ucp_am_send_nbx(messages_->handle(), kFrameHandler, header.data(), header.size(), data.data(),
                                        data.size(), &params);
  if (UCS_PTR_IS_ERR(request)) note(UCS_PTR_STATUS(request));
  if (!UCS_PTR_IS_PTR(request)) return;
  *static_cast<UcxEndpoint**>(request) = this;
  std::ignore = message.release();  // The callback owns it now.
}

std::unique_ptr<RemoteRegion> UcxEndpoint::open_region(Bytes key) {
  if (const std::vector<std::byte> address = std::exchange(rdma_address_, {}); !address.empty() && failure().empty()) {
    try {
      open(rdma_lane_, common_.rdma->worker(), address, "RDMA");
    } catch (const Error&) {
      return nullptr;  // The two devices are on different networks.
    }
  }
  return rdma_lane_ ? common_.rdma->open_region(*rdma_lane_, key) : nullptr;
}

void UcxEndpoint::note(ucs_status_t status) {
  if (failure().empty()) abandon(text("UCX reports: ", explain_ucx(status)));
}

void UcxEndpoint::abandon(std::string reason) {
  if (!failure().empty()) return;
  break_down(std::move(reason));
  early_.clear();
  common_.has_broken_endpoint = true;
}

void UcxEndpoint::close() {
  if (messages_) messages_->close();
  if (rdma_lane_) rdma_lane_->close();
}

void UcxEndpoint::await_closed() {
  if (messages_) messages_->await_closed();
  if (rdma_lane_) rdma_lane_->await_closed();
}

void UcxEndpoint::open(std::optional<UcxConnection>& lane, const UcxWorker& worker, Bytes address,
                       const char* purpose) {
  lane.emplace(worker, address, [this](ucs_status_t status) { note(status); });
  if (trace::enabled(trace::Topic::connect))
    trace::line("ucx connects to process ", RemoteAddress(process_), " for ", purpose, " over ", common_.device);
}

}  // namespace farside
