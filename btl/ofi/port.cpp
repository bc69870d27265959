#include "btl/ofi/port.hpp"

#include <rdma/fi_cm.h>
#include <sys/eventfd.h>

namespace farside::ofi {
namespace {

// FI_OPT_MAX_MSG_SIZE and FI_OPT_MAX_RMA_SIZE, which the headers of libfabric 1.17 lack.
constexpr int kLongestMessageOption = FI_OPT_XPU_TRIGGER + 3;
constexpr int kLongestTransferOption = FI_OPT_XPU_TRIGGER + 5;
#if FI_MAJOR_VERSION >= 2
static_assert(kLongestMessageOption == FI_OPT_MAX_MSG_SIZE && kLongestTransferOption == FI_OPT_MAX_RMA_SIZE);
#endif

// More than the btl ever has under way.
constexpr size_t kQueueEntries = 1024;

uint64_t access_for(rdma::Use use) {
  if (use == rdma::Use::source) return FI_WRITE;
  if (use == rdma::Use::destination) return FI_READ | FI_WRITE;
  return use == rdma::Use::window ? FI_REMOTE_READ | FI_REMOTE_WRITE : FI_SEND | FI_RECV | FI_READ | FI_WRITE;
}

// Runs a call that gives its object through the last but one argument.
template <class Object, class Call>
void open(Owned<Object>& owner, const char* action, Call call) {
  Object* object = nullptr;
  check(call(&object), action);
  owner.reset(object);
}

}  // namespace

// It has no registration if the provider needs none.
class Port::Region final : public rdma::PinnedMemory {
 public:
  Region(Port& port, AddressRange memory, Owned<fid_mr> region)
      : PinnedMemory("ofi", memory, region ? reinterpret_cast<uint64_t>(fi_mr_desc(region.get())) : 0,
                     region ? fi_mr_key(region.get()) : 0),
        port_(port),
        region_(std::move(region)) {
    if (port.needs(FI_MR_ENDPOINT)) port.bound_to_endpoint_.insert(this);
  }
  ~Region() override { port_.bound_to_endpoint_.erase(this); }

  void close() { region_.reset(); }

 private:
  Port& port_;
  Owned<fid_mr> region_;
};

Port::Port(const NetworkSetup& setup) {
  const SignalsBlocked blocked;  // Providers may start threads.
  info_ = find_provider(setup);
  if (network_of(*info_) != Network::tcp) share_unmap_reports(setup.watch_unmaps);
  open(fabric_, "open the fabric",
       [&](fid_fabric** out) { return library().fi_fabric(info_->fabric_attr, out, nullptr); });
  open(domain_, "open the device",
       [&](fid_domain** out) { return fi_domain(fabric_.get(), info_.get(), out, nullptr); });
  fi_av_attr table{};
  table.type = info_->domain_attr->av_type == FI_AV_UNSPEC ? FI_AV_TABLE : info_->domain_attr->av_type;
  table.count = setup.job.size;
  open(peers_, "create an address vector",
       [&](fid_av** out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  open_queue();
  open_endpoint();
  longest_message_ = size_option(kLongestMessageOption);
  longest_transfer_ = size_option(kLongestTransferOption);
}

// efa may refuse a queue that can wake a thread, and opx makes one but has no descriptor for it.
void Port::open_queue() {
  fi_cq_attr attributes{};
  attributes.size = kQueueEntries;
  attributes.format = FI_CQ_FORMAT_MSG;
  attributes.wait_obj = FI_WAIT_FD;
  open(queue_, "create a completion queue", [&](fid_cq** out) {
    const int result = fi_cq_open(domain_.get(), &attributes, out, nullptr);
    if (result == 0 || result == -FI_ENOMEM) return result;
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(domain_.get(), &attributes, out, nullptr);
  });
  if (attributes.wait_obj == FI_WAIT_FD && fi_control(&queue_->fid, FI_GETWAIT, &wake_descriptor_) == 0) return;
  silent_descriptor_ = File(eventfd(0, EFD_CLOEXEC), "create an event descriptor");
  wake_descriptor_ = silent_descriptor_.descriptor();
}

void Port::open_endpoint() {
  // Each write asks for it itself. As a default it would slow the sends too.
  info_->tx_attr->op_flags &= ~FI_DELIVERY_COMPLETE;
  open(endpoint_, "create an endpoint",
       [&](fid_ep** out) { return fi_endpoint(domain_.get(), info_.get(), out, nullptr); });
  check(fi_ep_bind(endpoint(), &peers_->fid, 0), "bind the address vector");
  check(fi_ep_bind(endpoint(), &queue_->fid, FI_TRANSMIT | FI_RECV), "bind the completion queue");
  check(fi_enable(endpoint()), "enable the endpoint");
}

// A provider whose limits differ by operation has the largest in its attributes, and the others in options.
size_t Port::size_option(int name) const {
  size_t value = 0;
  size_t length = sizeof value;
  const bool is_told = fi_getopt(&endpoint_->fid, FI_OPT_ENDPOINT, name, &value, &length) == 0 && value > 0;
  return is_told ? value : info_->ep_attr->max_msg_size;
}

std::string Port::describe() const { return text(info_->fabric_attr->prov_name, " on ", info_->domain_attr->name); }

std::vector<std::byte> Port::name() const {
  std::vector<std::byte> name(4 * FI_NAME_MAX);
  size_t length = name.size();
  check(fi_getname(&endpoint_->fid, name.data(), &length), "tell its address");
  name.resize(length);
  return name;
}

fi_addr_t Port::add_peer(Bytes name) {
  const std::vector<std::byte> aligned(name.begin(), name.end());
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
  const int added = fi_av_insert(peers_.get(), aligned.data(), 1, &peer, 0, nullptr);
  check(added == 0 ? -FI_EADDRNOTAVAIL : added, "take a peer's address");
  return peer;
}

Ref<rdma::PinnedMemory> Port::pin(AddressRange memory, rdma::Use use) {
  Owned<fid_mr> region;
  const int error = has_rdma() || needs(FI_MR_LOCAL) ? register_memory(memory, use, region) : 0;
  if (error == 0) return Ref<rdma::PinnedMemory>(new Region(*this, memory, std::move(region)));
  region.reset();
  errno = -error;
  return {};
}

int Port::register_memory(AddressRange memory, rdma::Use use, Owned<fid_mr>& region) {
  constexpr int kMostTries = 16;
  const size_t key_bytes = info_->domain_attr->mr_key_size;
  const uint64_t key_mask =
      key_bytes == 0 || key_bytes >= sizeof(uint64_t) ? INT64_MAX : (uint64_t{1} << 8 * key_bytes) - 1;
  fid_mr* made = nullptr;
  int error = -FI_ENOKEY;  // The key is in use.
  for (int tries = 0; error == -FI_ENOKEY && tries < kMostTries; ++tries) {
    const uint64_t key = needs(FI_MR_PROV_KEY) ? 0 : random_word() & key_mask;
    error =
        fi_mr_reg(domain_.get(), memory.start.own_pointer(), memory.size, access_for(use), 0, key, 0, &made, nullptr);
  }
  if (error != 0) return error;
  region.reset(made);
  if (!needs(FI_MR_ENDPOINT)) return 0;
  error = fi_mr_bind(made, &endpoint_->fid, 0);
  return error != 0 ? error : fi_mr_enable(made);
}

Btl::Rest Port::prepare_to_sleep() {
  if (silent_descriptor_.descriptor() >= 0) return Btl::Rest::briefly;
  fid* queue = &queue_->fid;
  const int result = fi_trywait(fabric_.get(), &queue, 1);
  if (result == 0) return Btl::Rest::until_woken;
  return result == -FI_EAGAIN ? Btl::Rest::not_now : Btl::Rest::briefly;
}

// An endpoint refuses to close while memory is bound to it.
void Port::close_endpoint() {
  for (Region* region : bound_to_endpoint_) region->close();
  endpoint_.reset();
}

}  // namespace farside::ofi
