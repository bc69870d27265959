#include "btl/rdma/memory.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "common/memory/limits.hpp"

namespace farside::rdma {
namespace {

constexpr unsigned kSharesOfPool = 3;

}  // namespace

std::string explain_errno(int error) {
  std::string reason = std::generic_category().message(error);
  const uint64_t limit = limit_on(RLIMIT_MEMLOCK);
  // A limit of zero gives EPERM.
  if ((error == ENOMEM || error == EPERM) && limit != RLIM_INFINITY)
    reason += text(" (RLIMIT_MEMLOCK is ", limit / kKiB, " KiB; raise it with ulimit -l)");
  return reason;
}

AddressRange whole_pages(AddressRange memory) {
  const uint64_t start = memory.start.value() / page_size() * page_size();
  return {RemoteAddress(start), round_up(memory.end(), page_size()) - start};
}

PinnedBuffer::PinnedBuffer(Pinner& pinner, size_t bytes)
    : pages_(static_cast<std::byte*>(std::aligned_alloc(page_size(), round_up(bytes, page_size())))) {
  if (!pages_) throw std::bad_alloc();
  pinned_ = pinner.pin({RemoteAddress::of(data()), bytes}, Use::own_buffers);
  if (!pinned_) fail(Fault::other, "cannot register the btl's buffers: ", explain_errno(errno));
}

size_t BouncePool::total_bytes() const {
  size_t total = 0;
  for (const auto [bytes, count] : classes_) total += bytes * count;
  return total;
}

BouncePool::BouncePool(Pinner& pinner, size_t longest)
    : classes_{{{512, 256}, {std::min(8 * kKiB, longest), 48}, {longest, 24}}}, storage_(pinner, total_bytes()) {
  std::byte* next = storage_.data();
  for (size_t size = 0; size < kClasses; ++size) {
    for (unsigned i = 0; i < classes_[size].count; ++i, next += classes_[size].bytes) spare_[size].push_back(next);
  }
}

BouncePool::Buffer BouncePool::take(size_t bytes, Share& share) {
  for (size_t size = 0; size < kClasses; ++size) {
    std::vector<std::byte*>& spare = spare_[size];
    if (bytes > classes_[size].bytes || spare.empty() || share[size] >= classes_[size].count / kSharesOfPool) continue;
    Buffer buffer(spare.back(), {&spare, &share[size]});
    spare.pop_back();
    ++share[size];
    return buffer;
  }
  return {};
}

}  // namespace farside::rdma
