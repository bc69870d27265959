// A libfabric that plays a provider which needs hardware, on top of the real library's tcp provider on loopback.
// It demands that provider's modes, keeps its limits, and ends the process at the first call that breaks one.
// FARSIDE_PLAYS names the part.
#include <dlfcn.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <utility>

namespace {

enum class Waking : uint8_t { works, refused, accepted_without_descriptor };

struct Part {
  std::string_view name;
  const char* provider;
  uint64_t mode;
  int mr_mode;
  size_t key_bytes;
  size_t longest_message;
  size_t longest_transfer;  // Zero without RDMA.
  Waking waking;
};
constexpr size_t kGiB = size_t{1} << 30;
constexpr int kCxi = FI_MR_ENDPOINT | FI_MR_ALLOCATED;
constexpr int kEfa = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
constexpr int kScalable = 2;  // FI_MR_SCALABLE, which is deprecated.
constexpr std::array<Part, 6> kParts{{
    {"cxi", "cxi", 0, kCxi | FI_MR_PROV_KEY, 8, kGiB, kGiB, Waking::works},
    {"cxi_with_own_keys", "cxi", 0, kCxi, 4, kGiB, kGiB, Waking::works},
    {"efa", "efa", 0, kEfa, 8, kGiB, kGiB, Waking::refused},
    // The modes of efa-direct, and a limit on RDMA that tests reach.
    {"efa_direct", "efa", FI_CONTEXT2, kEfa | FI_MR_LOCAL, 8, 8928, 100'000, Waking::works},
    {"opx", "opx", FI_CONTEXT2 | FI_ASYNC_IOV, kScalable, 8, kGiB, 0, Waking::accepted_without_descriptor},
    {"tcp", "tcp", 0, 0, 8, kGiB, 0, Waking::works},
}};
// FI_OPT_MAX_MSG_SIZE
constexpr int kLongestMessageOption = 12;
// A key of the provider's holds its region's address above these bits.
constexpr int kSerialBits = 16;
constexpr int kScribble = 0xa5;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::ignore = fprintf(stderr, "strict libfabric: %s\n", rule);
  std::abort();
}

const Part& part() {
  const char* name = std::getenv("FARSIDE_PLAYS");
  const auto* found = std::ranges::find(kParts, name ? name : "", &Part::name);
  require(found != kParts.end(), "FARSIDE_PLAYS must name a part");
  return *found;
}
bool needs(int mr_mode) { return (part().mr_mode & mr_mode) != 0; }

#define REAL(name) reinterpret_cast<decltype(&::name)>(dlsym(real_library(), #name))
void* real_library() {
  static void* handle = dlopen(FARSIDE_REAL_LIBFABRIC, RTLD_NOW);
  require(handle, "the real library must load");
  return handle;
}

// Points an object at a copy of its table, which the caller then changes. All objects of a kind have the same table.
template <class Table, class Owner = void>
struct Patch {
  static inline Table real;
  static inline Table own;
  static Table& on(Table*& table) {
    real = own = *table;
    table = &own;
    return own;
  }
};

struct Region {
  const std::byte* start;
  size_t size;
  uint64_t access;
  uint64_t key;
  fid* endpoint = nullptr;
  bool is_enabled = false;
};
struct Pending {
  const iovec* vector;
  iovec content;
};
fi_info* real_info = nullptr;
std::map<void*, Region> regions;  // By their fid_mr, which is also their descriptor.
std::map<void*, Pending> pending;

void begin(const iovec& buffer, void* descriptor, uint64_t access, void* context, const iovec* vector = nullptr) {
  require(descriptor || !needs(FI_MR_LOCAL), "FI_MR_LOCAL: a buffer needs a descriptor");
  if (descriptor) {
    require(regions.contains(descriptor), "a descriptor must be that of an open region");
    const Region& region = regions.at(descriptor);
    const auto* start = static_cast<const std::byte*>(buffer.iov_base);
    require(start >= region.start && start + buffer.iov_len <= region.start + region.size,
            "a region must hold its buffer");
    require((region.access & access) != 0 && region.is_enabled, "a region must allow the operation");
  }
  if ((part().mode & FI_CONTEXT2) != 0) std::memset(context, kScribble, sizeof(fi_context2));
  pending[context] = {vector, buffer};
}

void end(void* context) {
  const auto* bytes = static_cast<const unsigned char*>(context);
  require((part().mode & FI_CONTEXT2) == 0 ||
              std::count(bytes, bytes + sizeof(fi_context2), kScribble) == sizeof(fi_context2),
          "FI_CONTEXT2: a context is the provider's until it completes");
  const auto [vector, content] = pending.at(context);
  require(!vector || std::memcmp(vector, &content, sizeof content) == 0,
          "FI_ASYNC_IOV: a vector stays until it completes");
}

template <ssize_t (*fi_ops_rma::*Call)(fid_ep*, const fi_msg_rma*, uint64_t)>
ssize_t transfer(fid_ep* endpoint, const fi_msg_rma* given, uint64_t flags) {
  const bool is_write = Call == &fi_ops_rma::writemsg;
  require(given->msg_iov->iov_len <= part().longest_transfer, "a transfer must keep the limit");
  require(!is_write || (flags & FI_DELIVERY_COMPLETE) != 0, "a write must ask for FI_DELIVERY_COMPLETE");
  begin(*given->msg_iov, *given->desc, is_write ? FI_WRITE : FI_READ, given->context, given->msg_iov);
  fi_rma_iov remote = *given->rma_iov;
  if (needs(FI_MR_VIRT_ADDR)) remote.addr -= remote.key >> kSerialBits;
  fi_msg_rma message = *given;
  message.rma_iov = &remote;
  message.desc = nullptr;
  return (Patch<fi_ops_rma>::real.*Call)(endpoint, &message, flags);
}

int open_endpoint(fid_domain* domain, fi_info*, fid_ep** out, void* context) {
  if (const int error = Patch<fi_ops_domain>::real.endpoint(domain, real_info, out, context)) return error;
  fi_ops_msg& messages = Patch<fi_ops_msg>::on((*out)->msg);
  messages = {};
  messages.send = [](fid_ep* endpoint, const void* data, size_t size, void* descriptor, fi_addr_t to, void* own) {
    require(size <= part().longest_message, "a message must keep the limit");
    begin({const_cast<void*>(data), size}, descriptor, FI_SEND, own);
    return Patch<fi_ops_msg>::real.send(endpoint, data, size, nullptr, to, own);
  };
  messages.recv = [](fid_ep* endpoint, void* data, size_t size, void* descriptor, fi_addr_t from, void* own) {
    begin({data, size}, descriptor, FI_RECV, own);
    return Patch<fi_ops_msg>::real.recv(endpoint, data, size, nullptr, from, own);
  };
  fi_ops_rma& rma = Patch<fi_ops_rma>::on((*out)->rma);
  rma = {};
  rma.readmsg = transfer<&fi_ops_rma::readmsg>;
  rma.writemsg = transfer<&fi_ops_rma::writemsg>;
  Patch<fi_ops_ep>::on((*out)->ops).getopt = [](fid*, int, int name, void* value, size_t*) {
    if (name != kLongestMessageOption) return -FI_ENOPROTOOPT;
    *static_cast<size_t*>(value) = part().longest_message;
    return 0;
  };
  Patch<fi_ops, fid_ep>::on((*out)->fid.ops).close = [](fid* endpoint) {
    for (const auto& [handle, region] : regions)
      require(region.endpoint != endpoint, "FI_MR_ENDPOINT: regions close first");
    return Patch<fi_ops, fid_ep>::real.close(endpoint);
  };
  return 0;
}

int register_memory(fid* domain, const void* start, size_t size, uint64_t access, uint64_t offset, uint64_t key,
                    uint64_t flags, fid_mr** out, void* context) {
  static uint16_t serial = 0;
  require(part().key_bytes == sizeof key || key >> 8 * part().key_bytes == 0, "a key must fit mr_key_size");
  if (needs(FI_MR_PROV_KEY)) key = reinterpret_cast<uint64_t>(start) << kSerialBits | ++serial;
  if (const int error = Patch<fi_ops_mr>::real.reg(domain, start, size, access, offset, key, flags, out, context))
    return error;
  regions[*out] = {static_cast<const std::byte*>(start), size, access, key, nullptr, !needs(FI_MR_ENDPOINT)};
  (*out)->mem_desc = *out;
  (*out)->key = needs(FI_MR_ENDPOINT) ? FI_KEY_NOTAVAIL : key;
  fi_ops& calls = Patch<fi_ops, fid_mr>::on((*out)->fid.ops);
  calls.bind = [](fid* region, fid* endpoint, uint64_t) {
    regions.at(region).endpoint = endpoint;
    return needs(FI_MR_ENDPOINT) ? 0 : -FI_ENOSYS;
  };
  calls.control = [](fid* handle, int command, void*) {
    Region& region = regions.at(handle);
    require(command == FI_ENABLE && region.endpoint, "FI_MR_ENDPOINT: a region is bound, and then enabled");
    region.is_enabled = true;
    reinterpret_cast<fid_mr*>(handle)->key = region.key;
    return 0;
  };
  calls.close = [](fid* handle) {
    reinterpret_cast<fid_mr*>(handle)->key = regions.extract(handle).mapped().key;
    return Patch<fi_ops, fid_mr>::real.close(handle);
  };
  return 0;
}

int open_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** out, void* context) {
  if (part().waking == Waking::refused && attributes->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
  if (const int error = Patch<fi_ops_domain>::real.cq_open(domain, attributes, out, context)) return error;
  if (part().waking != Waking::works)
    Patch<fi_ops, fid_cq>::on((*out)->fid.ops).control = [](fid*, int, void*) { return -FI_ENOSYS; };
  Patch<fi_ops_cq>::on((*out)->ops).read = [](fid_cq* queue, void* entries, size_t most) {
    const ssize_t count = Patch<fi_ops_cq>::real.read(queue, entries, most);
    for (ssize_t i = 0; i < count; ++i) end(static_cast<fi_cq_msg_entry*>(entries)[i].op_context);
    return count;
  };
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info*, fid_domain** out, void* context) {
  if (const int error = Patch<fi_ops_fabric>::real.domain(fabric, real_info, out, context)) return error;
  fi_ops_domain& calls = Patch<fi_ops_domain>::on((*out)->ops);
  calls.endpoint = open_endpoint;
  calls.cq_open = open_queue;
  Patch<fi_ops_mr>::on((*out)->mr).reg = register_memory;
  return 0;
}

void rename(char*& name, const char* to) { std::free(std::exchange(name, strdup(to))); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
uint32_t fi_version() { return REAL(fi_version)(); }
fi_info* fi_dupinfo(const fi_info* info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(fi_info* info) { REAL(fi_freeinfo)(info); }
const char* fi_strerror(int error) { return REAL(fi_strerror)(error); }
int fi_open(uint32_t version, const char* name, void* attributes, size_t length, uint64_t flags, fid** out,
            void* context) {
  return REAL(fi_open)(version, name, attributes, length, flags, out, context);
}

int fi_getinfo(uint32_t version, const char*, const char*, uint64_t, const fi_info* hints, fi_info** out) {
  if ((part().mode & ~hints->mode) != 0 || (part().mr_mode & ~kScalable & ~hints->domain_attr->mr_mode) != 0)
    return -FI_ENODATA;
  fi_info* wanted = fi_dupinfo(hints);
  wanted->addr_format = FI_SOCKADDR_IN;
  wanted->domain_attr->mr_mode = 0;
  rename(wanted->fabric_attr->prov_name, "tcp");
  fi_freeinfo(std::exchange(real_info, nullptr));
  const int error = REAL(fi_getinfo)(version, "127.0.0.1", nullptr, FI_SOURCE, wanted, &real_info);
  fi_freeinfo(wanted);
  if (error != 0) return error;

  fi_info& played = *(*out = fi_dupinfo(real_info));
  played.mode = part().mode;
  played.ep_attr->max_msg_size = part().longest_transfer > 0 ? part().longest_transfer : part().longest_message;
  played.domain_attr->mr_mode = part().mr_mode;
  played.domain_attr->mr_key_size = part().key_bytes;
  rename(played.fabric_attr->prov_name, part().provider);
  rename(played.domain_attr->name, "played0");
  return 0;
}

int fi_fabric(fi_fabric_attr*, fid_fabric** out, void* context) {
  if (const int error = REAL(fi_fabric)(real_info->fabric_attr, out, context)) return error;
  fi_ops_fabric& calls = Patch<fi_ops_fabric>::on((*out)->ops);
  calls.domain = open_domain;
  if (part().waking != Waking::works) calls.trywait = nullptr;
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
