#include "btl/ucx/rdma.hpp"

#include <glob.h>

namespace farside {
namespace {

class UcxRegistration final : public Registration {
 public:
  UcxRegistration(ucp_context_h context, AddressRange memory)
      : mapping_(nullptr, Unmap{context}),
        entry_(ledger::Kind::registered, "ucx", memory.start.own_pointer(), memory.size) {
    ucp_mem_map_params_t params{};
    params.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
    params.address = memory.start.own_pointer();
    params.length = memory.size;
    ucp_mem_h mapping = nullptr;
    check_ucx(ucx().ucp_mem_map(context, &params, &mapping), "register memory (see ulimit -l)");
    mapping_.reset(mapping);

    void* packed = nullptr;
    size_t length = 0;
    check_ucx(ucx().ucp_rkey_pack(context, mapping, &packed, &length), "pack a key");
    key_.assign(static_cast<std::byte*>(packed), static_cast<std::byte*>(packed) + length);
    ucx().ucp_rkey_buffer_release(packed);
    if (length > kLongestKey) fail(Fault::other, "UCX's key has ", length, " bytes, and only ", kLongestKey, " fit");
  }

  Bytes key() const override { return key_; }

 private:
  struct Unmap {
    void operator()(ucp_mem_h mapping) const { ucx().ucp_mem_unmap(context, mapping); }
    ucp_context_h context;
  };

  std::unique_ptr<ucp_mem, Unmap> mapping_;
  ledger::Entry entry_;
  std::vector<std::byte> key_;
};

// What a request counts down when it ends.
struct Completion {
  const UcxConnection& connection;
  RdmaTally& tally;
  RdmaTally share;
  std::shared_ptr<ucp_rkey> key;

  void finish(ucs_status_t status) const {
    if (status != UCS_OK) connection.note_failure(status);
    tally.pending -= share.pending;
    tally.borrowing -= share.borrowing;
  }
};

template <class Call>
void start(Completion completion, Call call) {
  auto owned = std::make_unique<Completion>(std::move(completion));
  ucp_request_param_t params{};
  params.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  params.user_data = owned.get();
  params.cb.send = [](void* request, ucs_status_t status, void* done) {
    std::unique_ptr<Completion>(static_cast<Completion*>(done))->finish(status);
    ucx().ucp_request_free(request);
  };
  void* request = call(&params);
  if (UCS_PTR_IS_PTR(request)) {
    std::ignore = owned.release();  // The callback owns it now.
  } else {
    owned->finish(UCS_PTR_STATUS(request));
  }
}

}  // namespace

class UcxRdma::Region final : public RemoteRegion {
 public:
  Region(UcxRdma& rdma, const UcxConnection& connection, ucp_rkey_h key)
      : rdma_(rdma), connection_(connection), key_(key, ucx().ucp_rkey_destroy) {}

  void write(RemoteAddress to, Bytes from, RdmaTally& tally) override {
    std::vector<Unconfirmed>& unconfirmed = rdma_.unconfirmed_;
    if (unconfirmed.empty() || unconfirmed.back().tally != &tally) unconfirmed.push_back({&connection_, &tally, 0});
    ++unconfirmed.back().writes;
    ++rdma_.counters_.writes;
    ++tally.pending;
    ++tally.borrowing;
    start({connection_, tally, {.pending = 0, .borrowing = 1}, key_}, [&](const ucp_request_param_t* params) {
      return ucx().ucp_put_nbx(connection_.handle(), from.data(), from.size(), to.value(), key_.get(), params);
    });
  }

  void read(RemoteAddress from, std::span<std::byte> to, RdmaTally& tally) override {
    ++rdma_.counters_.reads;
    ++tally.pending;
    ++tally.borrowing;
    start({connection_, tally, {.pending = 1, .borrowing = 1}, key_}, [&](const ucp_request_param_t* params) {
      return ucx().ucp_get_nbx(connection_.handle(), to.data(), to.size(), from.value(), key_.get(), params);
    });
  }

  // UCX does not say whether the NIC or the target's CPU would run an atomic.
  void fetch_add(RemoteAddress, uint64_t, uint64_t&, RdmaTally&) override { refuse_atomics(); }
  void compare_swap(RemoteAddress, uint64_t, uint64_t, uint64_t&, RdmaTally&) override { refuse_atomics(); }

 private:
  [[noreturn]] static void refuse_atomics() { fail(Fault::other, "btl/ucx has no NIC atomics"); }

  UcxRdma& rdma_;
  const UcxConnection& connection_;
  std::shared_ptr<ucp_rkey> key_;
};

// "rc" and "dc" stand for the reliable transports, with "ud" to connect them.
UcxRdma::UcxRdma(RdmaCounters& counters)
    : counters_(counters), worker_(UCP_FEATURE_RMA, {{"TLS", "rc,dc"}, {"WARN_INVALID_CONFIG", "n"}}) {}

std::unique_ptr<UcxRdma> UcxRdma::open(RdmaCounters& counters) {
  // Not std::filesystem, whose directory iterator ends the process when memory runs out.
  glob_t devices{};
  const bool has_device = glob("/dev/infiniband/*", GLOB_NOSORT, nullptr, &devices) == 0;
  globfree(&devices);
  if (!has_device || !ucx_may_use({"rc", "dc", "ib"})) return nullptr;
  try {
    return std::unique_ptr<UcxRdma>(new UcxRdma(counters));
  } catch (const Error&) {
    return nullptr;  // No port is up, or the device lacks reliable connections. Messages still work.
  }
}

Ref<Registration> UcxRdma::expose(AddressRange memory) const {
  return Ref<Registration>(new UcxRegistration(worker_.context(), memory));
}

std::unique_ptr<RemoteRegion> UcxRdma::open_region(const UcxConnection& connection, Bytes key) {
  ucp_rkey_h unpacked = nullptr;
  if (ucx().ucp_ep_rkey_unpack(connection.handle(), key.data(), &unpacked) != UCS_OK) return nullptr;
  return std::make_unique<Region>(*this, connection, unpacked);
}

int UcxRdma::poll() {
  for (const Unconfirmed& batch : std::exchange(unconfirmed_, {})) {
    start(
        {*batch.connection, *batch.tally, {.pending = batch.writes, .borrowing = 0}, nullptr},
        [&](const ucp_request_param_t* params) { return ucx().ucp_ep_flush_nbx(batch.connection->handle(), params); });
  }
  return worker_.poll();
}

}  // namespace farside
