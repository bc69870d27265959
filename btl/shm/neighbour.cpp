#include "btl/shm/neighbour.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <tuple>

#include "common/memory/arena.hpp"

namespace farside {
namespace {

// Segments are this coarse so that most windows find theirs mapped already.
constexpr uint64_t kSegmentStep = 32 * kMiB;
constexpr size_t kMostIdleSegments = 64;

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

Segment::Segment(const File& arena, uint64_t offset, AddressRange range) : Counted("segment"), range_(range) {
  void* mapping =
      mmap(nullptr, range.size, PROT_READ | PROT_WRITE, MAP_SHARED, arena.descriptor(), static_cast<off_t>(offset));
  if (mapping == MAP_FAILED) fail_call(Fault::no_memory, "map a neighbour's shared memory");
  mapping_ = static_cast<std::byte*>(mapping);
  madvise(mapping_, range.size, MADV_DONTDUMP);
}

Segment::~Segment() { munmap(mapping_, range_.size); }

Neighbour::Neighbour(const ShmCard& card)
    : card_(card),
      home_(map({card.mailbox, sizeof(Mailbox)})),
      mailbox_(reinterpret_cast<Mailbox*>(home_->locate(card.mailbox))) {
  if (mailbox_->process != card.process) fail(Fault::shared, "process ", card.pid, " is not the expected neighbour");
}

File Neighbour::open(int descriptor, const char* action) const {
  const std::string path = text("/proc/", card_.pid, "/fd/", descriptor);
  return {::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), action};
}

Ref<Segment> Neighbour::map(AddressRange range) {
  const std::lock_guard guard(lock_);
  for (const Ref<Segment>& segment : segments_) {
    if (segment->range().contains(range)) return segment;
  }
  if (segments_.size() >= kMostIdleSegments) {
    std::erase_if(segments_, [](const Ref<Segment>& segment) { return segment->has_one_owner(); });
  }
  return segments_.emplace_back(map_in_steps(range, kSegmentStep));
}

Ref<Segment> Neighbour::map_for_program(AddressRange range) const { return map_in_steps(range, page_size()); }

Ref<Segment> Neighbour::map_in_steps(AddressRange range, uint64_t step) const {
  // Reopened each time, so that many neighbours do not use up the descriptors.
  const File arena = open(card_.arena_descriptor, "open a neighbour's shared memory");
  struct stat status {};
  if (fstat(arena.descriptor(), &status) != 0 || static_cast<uint64_t>(status.st_size) != card_.arena.size) {
    fail(Fault::shared, "process ", card_.pid, " is not the expected neighbour");
  }
  const uint64_t offset = card_.arena.offset_of(range.start);
  const uint64_t first = offset - offset % step;
  const uint64_t end = std::min(round_up(offset + range.size + 1, step), card_.arena.size);
  const AddressRange whole{card_.arena.start + static_cast<int64_t>(first), end - first};
  return make_ref<Segment>(arena, first, whole);
}

void Neighbour::ring_doorbell() {
  try {
    if (doorbell_.descriptor() < 0) doorbell_ = open(card_.doorbell_descriptor, "open a neighbour's doorbell");
  } catch (const Error&) {
    return;  // The neighbour is gone, which its windows notice, or it finds the frames at its next poll.
  }
  if (!mailbox_->rung.exchange(true)) std::ignore = ::write(doorbell_.descriptor(), "", 1);
}

bool Neighbour::allows_cross_memory() {
  uint64_t process = 0;
  auto* bytes = reinterpret_cast<std::byte*>(&process);
  const Shape field = Shape::run(offsetof(Mailbox, process), sizeof process);
  return read(card_.mailbox, field, bytes) && process == card_.process && write(card_.mailbox, field, bytes);
}

bool Neighbour::read(RemoteAddress base, const Shape& shape, std::byte* packed) {
  return move_across(process_vm_readv, card_.pid, base, shape, packed);
}

bool Neighbour::write(RemoteAddress base, const Shape& shape, const std::byte* packed) {
  return move_across(process_vm_writev, card_.pid, base, shape, const_cast<std::byte*>(packed));
}

}  // namespace farside
