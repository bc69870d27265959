#include "btl/ucx/rdma.hpp"

namespace farside {
namespace {

constexpr size_t kPiece = kUcxRegistersFrom / 2;
// For each tally, which stands for one target.
constexpr uint32_t kMostPiecesUnderWay = 512;

class UcxRegistration final : public Registration {
 public:
  UcxRegistration(const UcxWorker& worker, AddressRange memory)
      : entry_(ledger::Kind::registered, "ucx", memory.start.own_pointer(), memory.size) {
    const QuietUcx quiet;
    check_ucx(worker.map(memory, mapping_), "register memory (see ulimit -l)");
    void* packed = nullptr;
    size_t length = 0;
    check_ucx(ucx().ucp_rkey_pack(worker.context(), mapping_.get(), &packed, &length), "pack a key");
    const std::unique_ptr<void, void (*)(void*)> owned(packed, ucx().ucp_rkey_buffer_release);
    key_.assign(static_cast<std::byte*>(packed), static_cast<std::byte*>(packed) + length);
    if (length > kLongestKey) fail(Fault::other, "UCX's key has ", length, " bytes, and only ", kLongestKey, " fit");
  }

  Bytes key() const override { return key_; }

 private:
  UcxMapping mapping_;
  ledger::Entry entry_;
  std::vector<std::byte> key_;
};

}  // namespace

// What a request holds, and counts down when it ends.
struct UcxRdma::Completion {
  UcxConnection& connection;
  RdmaTally& tally;
  RdmaTally share;
  std::shared_ptr<ucp_rkey> key{};
  UcxMapping mapping{};

  void finish(ucs_status_t status) const {
    if (status != UCS_OK) connection.note_failure(status);
    tally.pending -= share.pending;
    tally.borrowing -= share.borrowing;
  }

  template <class Call>
  static void await(std::unique_ptr<Completion> completion, Call call) {
    if (!completion->connection.is_open()) return completion->finish(UCS_OK);  // Its failure is known.
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    params.user_data = completion.get();
    params.cb.send = [](void* request, ucs_status_t status, void* done) {
      std::unique_ptr<Completion>(static_cast<Completion*>(done))->finish(status);
      ucx().ucp_request_free(request);
    };
    if (completion->mapping) {
      params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
      params.memh = completion->mapping.get();
    }
    void* request = call(completion->connection.handle(), &params);
    if (UCS_PTR_IS_PTR(request)) {
      std::ignore = completion.release();  // The callback owns it now.
    } else {
      completion->finish(UCS_PTR_STATUS(request));
    }
  }
};

class UcxRdma::Region final : public RemoteRegion {
 public:
  Region(UcxRdma& rdma, UcxConnection& connection, ucp_rkey_h key)
      : RemoteRegion(false), rdma_(rdma), connection_(connection), key_(key, ucx().ucp_rkey_destroy) {}

 private:
  void submit(RdmaOperation operation) override { rdma_.submit({operation, &connection_, key_}); }

  UcxRdma& rdma_;
  UcxConnection& connection_;
  std::shared_ptr<ucp_rkey> key_;
};

UcxRdma::UcxRdma(RdmaCounters& counters, const UcxSettings& settings, JobShape job)
    : counters_(counters), worker_(UCP_FEATURE_RMA, settings, job) {}

Ref<Registration> UcxRdma::expose(AddressRange memory) const {
  return Ref<Registration>(new UcxRegistration(worker_, memory));
}

std::unique_ptr<RemoteRegion> UcxRdma::open_region(UcxConnection& connection, Bytes key) {
  const QuietUcx quiet;
  ucp_rkey_h unpacked = nullptr;
  if (!connection.is_open() || ucx().ucp_ep_rkey_unpack(connection.handle(), key.data(), &unpacked) != UCS_OK)
    return nullptr;
  return std::make_unique<Region>(*this, connection, unpacked);
}

// UCX would register the buffer itself, from the same cache, but fail the operation if that is refused. It asks for
// write access even to a source.
void UcxRdma::submit(const Transfer& transfer) {
  const QuietUcx quiet;
  UcxMapping mapping;
  const AddressRange buffer{RemoteAddress::of(transfer.local.data()), transfer.local.size()};
  if (buffer.size <= kPiece || worker_.map(buffer, mapping) == UCS_OK) return start(transfer, std::move(mapping));
  count_up(unregistered_.emplace_back(transfer).tally, true);
}

void UcxRdma::start(const Transfer& transfer, UcxMapping mapping) {
  RdmaTally& tally = *transfer.tally;
  const bool is_write = !transfer.fetches();
  const RdmaTally share{.pending = is_write ? 0U : 1U, .borrowing = 1};
  auto completion =
      std::make_unique<Completion>(Completion{*transfer.connection, tally, share, transfer.key, std::move(mapping)});
  if (is_write) {
    if (unconfirmed_.empty() || unconfirmed_.back().tally != &tally)
      unconfirmed_.push_back({transfer.connection, &tally, 0});
    ++unconfirmed_.back().writes;
  }
  counters_.count(transfer);
  count_up(&tally, true);
  Completion::await(std::move(completion), [&](ucp_ep_h endpoint, const ucp_request_param_t* params) {
    const std::span<std::byte> local = transfer.local;
    ucp_rkey_h key = transfer.key.get();
    return is_write ? ucx().ucp_put_nbx(endpoint, local.data(), local.size(), transfer.remote, key, params)
                    : ucx().ucp_get_nbx(endpoint, local.data(), local.size(), transfer.remote, key, params);
  });
}

int UcxRdma::start_pieces() {
  int pieces = 0;
  for (Transfer& rest : unregistered_) {
    if (!rest.connection->is_open()) rest.local = {};
    // The waiting transfers count in the tally too.
    for (; !rest.local.empty() && rest.tally->pending < kMostPiecesUnderWay + unregistered_.size(); ++pieces) {
      Transfer piece = rest;
      piece.local = rest.local.first(std::min(kPiece, rest.local.size()));
      start(piece, {});
      rest.advance(piece.local.size());
    }
  }
  return pieces + static_cast<int>(std::erase_if(unregistered_, [](const Transfer& rest) {
           if (rest.local.empty()) count_down(rest.tally, true);
           return rest.local.empty();
         }));
}

int UcxRdma::poll() {
  const int events = unregistered_.empty() ? 0 : start_pieces();
  for (; !unconfirmed_.empty(); unconfirmed_.pop_back()) {
    const auto [connection, tally, writes] = unconfirmed_.back();
    Completion::await(
        std::make_unique<Completion>(Completion{*connection, *tally, {.pending = writes, .borrowing = 0}}),
        ucx().ucp_ep_flush_nbx);
  }
  return events + worker_.poll();
}

Btl::Rest UcxRdma::prepare_to_sleep() const {
  const bool has_work = !unregistered_.empty() || !unconfirmed_.empty();
  return std::max(worker_.prepare_to_sleep(), has_work ? Btl::Rest::briefly : Btl::Rest::until_woken);
}

}  // namespace farside
