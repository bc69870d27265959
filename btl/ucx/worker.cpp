#include "btl/ucx/worker.hpp"

#include <cstdio>
#include <cstdlib>

namespace farside {
namespace {

using Config = std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)>;

Config read_config() {
  ucp_config_t* config = nullptr;
  check_ucx(ucx().ucp_config_read(nullptr, nullptr, &config), "read its settings");
  return {config, ucx().ucp_config_release};
}

}  // namespace

// UCX hands out its settings only in the format of ucx.conf.
UcxSituation read_ucx_situation() {
  std::string lines(64 * kKiB, '\n');
  const Config config = read_config();
  FILE* stream = fmemopen(&lines[1], lines.size() - 2, "w");
  if (!stream) fail_call(Fault::other, "read UCX's settings");
  ucx().ucp_config_print(config.get(), stream, nullptr, UCS_CONFIG_PRINT_CONFIG);
  std::ignore = fclose(stream);
  const auto value_of = [&](std::string_view name) {
    const std::string start = text('\n', name, '=');
    const size_t line = lines.find(start);
    if (line == std::string::npos) fail(Fault::other, "UCX does not tell its setting ", name);
    return lines.substr(line + start.size(), lines.find('\n', line + 1) - line - start.size());
  };

  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucx().ucp_get_version(&major, &minor, &release);
  return {.transports = value_of("UCX_TLS"),
          .devices = value_of("UCX_NET_DEVICES"),
          .prefixes_tcp_settings = major > 1 || minor >= 17};
}

UcxWorker::UcxWorker(uint64_t features, const UcxSettings& settings, JobShape job) {
  const SignalsBlocked blocked;  // UCX starts a thread.
  const Config config = read_config();
  for (const auto& [name, value] : settings) {
    check_ucx(ucx().ucp_config_modify(config.get(), name.c_str(), value.c_str()), "take a setting");
  }

  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
  params.request_size = sizeof(void*);
  // With these, UCX moves from a queue pair for each peer to DC in a large job.
  params.estimated_num_eps = job.size;
  params.estimated_num_ppn = job.ranks_on_host;
  params.features = features | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check_ucx(ucx().ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config.get(), &context), "start");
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

ucs_status_t UcxWorker::map(AddressRange memory, UcxMapping& mapping) const {
  ucp_mem_map_params_t params{};
  params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
  params.address = memory.start.own_pointer();
  params.length = memory.size;
  ucp_mem_h made = nullptr;
  const ucs_status_t status = ucx().ucp_mem_map(context(), &params, &made);
  if (status == UCS_OK) mapping = UcxMapping(made, {context()});
  return status;
}

Btl::Rest UcxWorker::prepare_to_sleep() const {
  const ucs_status_t status = ucx().ucp_worker_arm(handle());
  if (status == UCS_OK) return Btl::Rest::until_woken;
  return status == UCS_ERR_BUSY ? Btl::Rest::not_now : Btl::Rest::briefly;
}

UcxConnection::UcxConnection(const UcxWorker& worker, Bytes address, OnFailure on_failure)
    : worker_(worker), on_failure_(std::move(on_failure)) {
  const QuietUcx quiet;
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
  close();
  await_closed();
}

void UcxConnection::await_closed() {
  if (!UCS_PTR_IS_PTR(closing_)) return;
  while (ucx().ucp_request_check_status(closing_) == UCS_INPROGRESS) worker_.poll();
  ucx().ucp_request_free(std::exchange(closing_, nullptr));
}

void UcxConnection::close() {
  if (!is_open()) return;
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  params.flags = UCP_EP_CLOSE_FLAG_FORCE;
  closing_ = ucx().ucp_ep_close_nbx(std::exchange(endpoint_, nullptr), &params);
}

}  // namespace farside
