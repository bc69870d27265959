#include "btl/ucx/worker.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace farside {

UcxWorker::UcxWorker(uint64_t features, const Settings& settings) {
  const SignalsBlocked blocked;  // UCX starts a thread.
  ucp_config_t* read = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &read), "read its settings");
  const Owned<ucp_config_t*> config(read, ucx().ucp_config_release);
  for (const auto& [name, value] : settings) {
    check_ucx(ucx().ucp_config_modify(read, name.c_str(), value.c_str()), "take a setting");
  }

  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES;
  params.features = features | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, read, &context), "start");
  context_.reset(context);

  ucp_worker_params_t worker_params{};
  worker_params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  worker_params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check_ucx(ucx().ucp_worker_create(context, &worker_params, &worker), "create a worker");
  worker_.reset(worker);
  check_ucx(ucx().ucp_worker_get_efd(worker, &wake_descriptor_), "signal events");

  ucp_address_t* address = nullptr;
  size_t length = 0;
  check_ucx(ucx().ucp_worker_get_address(worker, &address, &length), "tell its address");
  address_.assign(reinterpret_cast<std::byte*>(address), reinterpret_cast<std::byte*>(address) + length);
  ucx().ucp_worker_release_address(worker, address);
}

Btl::Rest UcxWorker::prepare_to_sleep() const {
  const ucs_status_t status = ucx().ucp_worker_arm(handle());
  if (status == UCS_OK) return Btl::Rest::until_woken;
  return status == UCS_ERR_BUSY ? Btl::Rest::not_now : Btl::Rest::briefly;
}

UcxConnection::UcxConnection(const UcxWorker& worker, Bytes address, OnFailure on_failure)
    : worker_(worker), on_failure_(std::move(on_failure)) {
  ucp_ep_params_t params{};
  params.field_mask =
      UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
  params.address = reinterpret_cast<const ucp_address_t*>(address.data());
  params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  params.err_handler = {
      [](void* self, ucp_ep_h, ucs_status_t status) { static_cast<UcxConnection*>(self)->note_failure(status); }, this};
  check_ucx(ucx().ucp_ep_create(worker.handle(), &params, &endpoint_), "reach a peer");
}

// Windows have drained their traffic by now, and the peer may be gone.
UcxConnection::~UcxConnection() {
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  void* closing = ucx().ucp_ep_close_nbx(endpoint_, &params);
  if (!UCS_PTR_IS_PTR(closing)) return;
  while (ucx().ucp_request_check_status(closing) == UCS_INPROGRESS) worker_.poll();
  ucx().ucp_request_free(closing);
}

// UCX 1.13 tells this only in print, as lines like "#  lane[0]:  1:tcp/eth0.0 md[1] -> ...".
std::vector<std::string> UcxConnection::lanes() const {
  std::array<char, 8 * kKiB> printed{};
  if (FILE* stream = fmemopen(printed.data(), printed.size() - 1, "w")) {
    ucx().ucp_ep_print_info(endpoint_, stream);
    std::ignore = fclose(stream);
  }
  std::istringstream words(printed.data());
  std::vector<std::string> lanes;
  for (std::string word; words >> word;) {
    if (word.starts_with("lane[") && words >> word) lanes.push_back(word.substr(word.find(':') + 1));
  }
  return lanes;
}

bool ucx_may_use(std::initializer_list<std::string_view> transports) {
  const char* chosen = std::getenv("UCX_TLS");
  if (!chosen || std::string_view(chosen) == "all") return true;
  const bool excludes = *chosen == '^';
  std::istringstream list(excludes ? chosen + 1 : chosen);
  for (std::string item; std::getline(list, item, ',');) {
    const auto names_item = [&](std::string_view transport) { return item.starts_with(transport); };
    if (std::any_of(transports.begin(), transports.end(), names_item)) return !excludes;
  }
  return excludes;
}

}  // namespace farside
