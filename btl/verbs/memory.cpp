#include "btl/verbs/memory.hpp"

namespace farside::verbs {
namespace {

constexpr unsigned kSharesOfPool = 3;

}  // namespace

Ref<PinnedMemory> PinnedMemory::pin(ibv_pd* domain, AddressRange memory, int access) {
  Owned<ibv_mr> region(library().ibv_reg_mr(domain, memory.start.own_pointer(), memory.size, access));
  return region ? make_ref<PinnedMemory>(std::move(region)) : Ref<PinnedMemory>();
}

PinnedBuffer::PinnedBuffer(ibv_pd* domain, size_t bytes)
    : lines_(std::make_unique_for_overwrite<Line[]>(round_up(bytes, kCacheLine) / kCacheLine)),
      region_(own(library().ibv_reg_mr(domain, data(), bytes, IBV_ACCESS_LOCAL_WRITE), "register its buffers")) {}

size_t BouncePool::total_bytes() {
  size_t total = 0;
  for (const auto [bytes, count] : kClasses) total += bytes * count;
  return total;
}

BouncePool::BouncePool(ibv_pd* domain) : storage_(domain, total_bytes()) {
  std::byte* next = storage_.data();
  for (size_t size = 0; size < kClasses.size(); ++size) {
    for (unsigned i = 0; i < kClasses[size].count; ++i, next += kClasses[size].bytes) spare_[size].push_back(next);
  }
}

BouncePool::Buffer BouncePool::take(size_t bytes, Share& share) {
  for (size_t size = 0; size < kClasses.size(); ++size) {
    std::vector<std::byte*>& spare = spare_[size];
    if (bytes > kClasses[size].bytes || spare.empty() || share[size] >= kClasses[size].count / kSharesOfPool) continue;
    Buffer buffer(spare.back(), {&spare, &share[size]});
    spare.pop_back();
    ++share[size];
    return buffer;
  }
  return {};
}

}  // namespace farside::verbs
