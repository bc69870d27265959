#include "btl/shm/neighbour.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace farside {
namespace {

// Parts of a large chunk are mapped this coarsely, so that most windows and regions find theirs mapped already.
constexpr uint64_t kSegmentStep = 32 * kMiB;
// The owner gives a larger window back at once.
constexpr uint64_t kLargestKeptWindow = 8 * kMiB;

// All that exist, for those who wait for a lock.
struct Neighbours {
  std::mutex mutex;
  std::vector<const Neighbour*> all;
};

Neighbours& neighbours() {
  static auto* const only = new Neighbours;  // Other threads may run while the process exits.
  return *only;
}

bool has_neighbour_ended(uint32_t holder) {
  const std::lock_guard guard(neighbours().mutex);
  const auto is_holder = [&](const Neighbour* neighbour) { return neighbour->card().holder == holder; };
  const auto is_living_holder = [&](const Neighbour* neighbour) {
    return is_holder(neighbour) && !neighbour->has_ended();
  };
  return std::ranges::any_of(neighbours().all, is_holder) && std::ranges::none_of(neighbours().all, is_living_holder);
}

// `step` is a power of two.
AddressRange widen(AddressRange range, uint64_t step, AddressRange bounds) {
  const uint64_t first = std::max(range.start.value() & -step, bounds.start.value());
  return {RemoteAddress(first), std::min(round_up(range.end() + 1, step), bounds.end()) - first};
}

using CrossMemoryCall = ssize_t (*)(pid_t, const iovec*, unsigned long, const iovec*, unsigned long, unsigned long);

bool move_across(CrossMemoryCall call, pid_t pid, RemoteAddress base, const Shape& shape, std::byte* packed) {
  constexpr size_t kLongestCall = size_t{1} << 30;  // The kernel stops short of 2 GiB.
  std::array<iovec, 256> remote;
  size_t blocks = 0;
  iovec local{packed, 0};
  bool moved = true;
  const auto submit = [&] {
    moved = moved && call(pid, &local, 1, remote.data(), blocks, 0) == static_cast<ssize_t>(local.iov_len);
    local = {static_cast<std::byte*>(local.iov_base) + local.iov_len, 0};
    blocks = 0;
  };
  for_each_block(shape, [&](int64_t offset, uint64_t length) {
    for (RemoteAddress address = base + offset; length > 0;) {
      const size_t part = std::min(length, kLongestCall - local.iov_len);
      remote[blocks++] = {reinterpret_cast<void*>(address.value()), part};
      local.iov_len += part;
      address = address + static_cast<int64_t>(part);
      length -= part;
      if (blocks == remote.size() || local.iov_len == kLongestCall) submit();
    }
  });
  if (blocks > 0) submit();
  return moved;
}

}  // namespace

Segment::Segment(const Backing& backing, AddressRange range)
    : Counted("segment"), range_(range), mapping_(range.size, 1, range.start.value()) {
  if (!backing.map({range.start, mapping_.size()}, mapping_.start(), MAP_SHARED))
    fail_naming_limit("map a neighbour's shared memory");
  mapping_.advise(MADV_DONTDUMP);
}

Neighbour::Neighbour(const ShmCard& card, File link, pid_t pid) : card_(card), link_(std::move(link)), pid_(pid) {
  const Backing backing(link_);
  mailbox_ = reinterpret_cast<Mailbox*>(
      mailbox_segment_.emplace(backing, AddressRange{card.mailbox, sizeof(Mailbox)}).locate(card.mailbox));
  directory_ = reinterpret_cast<Directory*>(
      directory_segment_.emplace(backing, AddressRange{card.directory, sizeof(Directory)}).locate(card.directory));
  has_holder_ended = has_neighbour_ended;
  const std::lock_guard guard(neighbours().mutex);
  neighbours().all.push_back(this);
}

Neighbour::~Neighbour() {
  const std::lock_guard guard(neighbours().mutex);
  std::erase(neighbours().all, this);
}

Ref<Segment> Neighbour::map(AddressRange range) {
  Ref<Segment> segment = find_or_map(range, range.size <= kLargestKeptWindow);
  if (!segment) fail(Fault::shared, "a neighbour has freed the ", range.size, " bytes at ", range.start);
  return segment;
}

Ref<Segment> Neighbour::find_or_map(AddressRange range, bool keeps) {
  unmap_freed();
  const std::lock_guard guard(lock_);
  for (const Kept& kept : kept_) {
    if (kept.segment->range().contains(range)) return kept.segment;
  }
  const std::optional<Directory::Entry> chunk = directory_->find(range);
  if (!chunk) return {};
  // The files are fetched each time, so that a neighbour takes one descriptor only.
  Ref<Segment> segment =
      make_ref<Segment>(Backing(link_), widen(range, keeps ? kSegmentStep : page_size(), chunk->range()));
  if (keeps) kept_.push_back({segment, chunk->edition});
  return segment;
}

void Neighbour::unmap_freed() {
  if (directory_->ended_editions() == ended_editions_.load(std::memory_order_acquire)) return;
  const std::lock_guard guard(lock_);
  const uint64_t ended = directory_->ended_editions();
  std::erase_if(kept_, [&](const Kept& kept) {
    const std::optional<Directory::Entry> chunk = directory_->find(kept.segment->range());
    return !chunk || chunk->edition != kept.edition;
  });
  ended_editions_.store(ended, std::memory_order_release);
}

bool Neighbour::has_ended() const {
  pollfd hang_up{link_.descriptor(), 0, 0};
  return poll(&hang_up, 1, 0) == 1 && (hang_up.revents & POLLHUP) != 0;
}

// If that fails, the neighbour is gone, which its windows notice.
void Neighbour::ring_doorbell() {
  if (!mailbox_->rung.exchange(true)) send(link_.descriptor(), "", 1, MSG_NOSIGNAL);
}

bool Neighbour::allows_cross_memory() {
  uint64_t process = 0;
  auto* bytes = reinterpret_cast<std::byte*>(&process);
  const Shape field = Shape::run(offsetof(Mailbox, process), sizeof process);
  return read(card_.mailbox, field, bytes) && process == card_.process && write(card_.mailbox, field, bytes);
}

bool Neighbour::read(RemoteAddress base, const Shape& shape, std::byte* packed) {
  return move_across(process_vm_readv, pid_, base, shape, packed);
}

bool Neighbour::write(RemoteAddress base, const Shape& shape, const std::byte* packed) {
  return move_across(process_vm_writev, pid_, base, shape, const_cast<std::byte*>(packed));
}

}  // namespace farside
