// Feeds arbitrary frames to a channel. AddressSanitizer reports any access outside the window, the frame or the
// buffers of the rank's own fetches.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "input.hpp"
#include "osc/message/direct.hpp"
#include "tests/unit/fake_rank.hpp"

namespace farside::test {
namespace {

// Small, so that replies are cut into several frames.
constexpr FrameLimits kLimits{.largest = 16 * kKiB, .batch = kKiB};

void map_at(uint64_t address, size_t size) {
  void* wanted = RemoteAddress(address).own_pointer();
  if (mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != wanted) {
    fail_call(Fault::no_memory, "map memory at its fixed address");
  }
}

void expose_only(std::span<const AddressRange> ranges) {
  ASAN_POISON_MEMORY_REGION(RemoteAddress(kPlotAddress).own_pointer(), kPlotSize);
  for (const AddressRange range : ranges) {
    ASAN_UNPOISON_MEMORY_REGION(range.start.own_pointer(), range.size);
    std::memset(range.start.own_pointer(), 0, range.size);
  }
}

void read_all(Bytes bytes) {
  static std::vector<std::byte> copy;
  copy.assign(bytes.begin(), bytes.end());
}

// Touches the local side of a pull or a push, and refuses those from odd addresses.
class FakeOriginMemory final : public RemoteMemory {
 public:
  bool read(RemoteAddress base, const Shape& shape, std::byte* packed) override {
    std::memset(packed, 1, shape.bytes());
    return base.value() % 2 == 0;
  }
  bool write(RemoteAddress base, const Shape& shape, const std::byte* packed) override {
    read_all({packed, shape.bytes()});
    return base.value() % 2 == 0;
  }
};

class Victim {
 public:
  explicit Victim(bool dynamic) : rank_(state_, dynamic ? std::nullopt : std::optional(kWindow), kLimits, &origin_) {
    expose_only(dynamic ? std::span<const AddressRange>(kRegions) : std::span(&kWindow, 1));
    if (dynamic) {
      for (const AddressRange region : kRegions) rank_.exposure.regions.attach(region);
    }
    // Replies and refusals need something to answer.
    start_get(Layout(small_result_.size()), small_result_);
    start_get(Layout(Shape::run(0, 4), strided_result_.size() / 4, 8), strided_result_);
    rank_.channel.outbox().flush();
  }

  void take(const Step& step, Bytes body) {
    // Blocks of their own, so that a read past either part is caught.
    const auto split = body.end() - std::min<ptrdiff_t>(step.tail_bytes, std::ssize(body));
    const std::vector<std::byte> head(body.begin(), split);
    const std::vector<std::byte> tail(split, body.end());
    const uint32_t sequence = sequence_ + step.early_by;
    if (step.early_by == 0) ++sequence_;
    const FrameHeader header = make_header(step.kind, sequence, step.mark, step.fences);
    std::byte* place = tail.size() % 2 == 1 ? rank_.channel.place_for(header, head, tail.size()) : nullptr;
    rank_.channel.receive(header, {head, place ? Bytes(place, std::copy(tail.begin(), tail.end(), place)) : tail});

    if ((step.events & Step::kToggleLock) != 0) toggle_lock();
    if ((step.events & Step::kPost) != 0) ++rank_.pairing.posted;
    if ((step.events & Step::kLeaveFence) != 0) ++state_.fences;
    if ((step.events & Step::kKeepFrames) == 0) finish_sending();
    rank_.work_on_agenda();
  }

  void finish_sending() {
    for (const MessagePtr& message : std::exchange(rank_.endpoint.in_flight, {})) read_all(message->payload());
  }

 private:
  void start_get(const Layout& target, std::vector<std::byte>& result) {
    Operation get = make_operation(Action::get, target, nullptr, result.data());
    get.request = reinterpret_cast<Request*>(&result);  // Only ever handed back.
    rank_.channel.outbox().submit(get, kWindow.start, kDefaultGranularity, Outbox::Probe::no);
  }

  void toggle_lock() {
    if (std::exchange(neighbour_holds_lock_, false)) return state_.lock.release(Hold::exclusive);
    neighbour_holds_lock_ = state_.lock.try_acquire(LockMode::exclusive) != Hold::none;
  }

  StateRegion& state_ = *new (RemoteAddress(kStateAddress).own_pointer()) StateRegion;
  std::vector<std::byte> small_result_{8};
  std::vector<std::byte> strided_result_{40};
  FakeOriginMemory origin_;
  FakeRank rank_;
  uint32_t sequence_ = 0;
  bool neighbour_holds_lock_ = false;
};

}  // namespace
}  // namespace farside::test

using namespace farside;
using namespace farside::test;

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  map_at(kStateAddress, sizeof(StateRegion));
  map_at(kPlotAddress, kPlotSize);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const bool dynamic : {false, true}) {
    Victim victim(dynamic);
    FrameReader input({std::as_bytes(std::span(data, size)), {}});
    while (const std::optional<Step> step = input.read<Step>()) {
      const size_t bytes = std::min<size_t>(step->body_bytes, input.rest().head.size());
      victim.take(*step, {input.take(bytes), bytes});
    }
    victim.finish_sending();
  }
  return 0;
}
