#include "common/memory/arena.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <tuple>

namespace farside {
namespace {

constexpr size_t kMostRecentBytes = 8 * kMiB;
constexpr size_t kMostRecentExtents = 64;

uint64_t limit_on(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Twice what can be backed leaves room for fragmentation. Under `ulimit -v`, most stays with the application.
size_t arena_size() {
  const uint64_t size = std::min({2 * machine_memory(), limit_on(RLIMIT_AS) / 4, limit_on(RLIMIT_FSIZE)});
  return size - size % page_size();
}

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

uint64_t machine_memory() {
  static const uint64_t bytes = [] {
    struct sysinfo info {};
    sysinfo(&info);
    return (info.totalram + info.totalswap) * info.mem_unit;
  }();
  return bytes;
}

Arena::Arena() : file_(memfd_create("farside", MFD_CLOEXEC), "create shared memory"), size_(arena_size()) {
  if (fchmod(descriptor(), S_IRUSR | S_IWUSR) != 0 || ftruncate(descriptor(), static_cast<off_t>(size_)) != 0) {
    fail_call(Fault::no_memory, "size shared memory");
  }
  void* mapping = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor(), 0);
  if (mapping == MAP_FAILED) fail_call(Fault::no_memory, "map shared memory");
  base_ = static_cast<std::byte*>(mapping);
  madvise(base_, size_, MADV_DONTDUMP);  // A core dump would fault in every page.
  try {
    add_hole({base_, size_});
  } catch (...) {
    munmap(base_, size_);
    throw;
  }
}

Arena::~Arena() { munmap(base_, size_); }

Arena::Pages Arena::take(size_t bytes, size_t alignment) {
  if (bytes > machine_memory()) {
    fail(Fault::no_memory, "cannot allocate ", bytes, " bytes: the machine has ", machine_memory(), " of RAM and swap");
  }
  const size_t size = round_up(bytes, page_size());
  alignment = std::max(alignment, page_size());
  const auto padding = [&](std::byte* start) { return -reinterpret_cast<uintptr_t>(start) % alignment; };

  const auto match = std::find_if(recent_.rbegin(), recent_.rend(),
                                  [&](Extent extent) { return extent.size == size && padding(extent.start) == 0; });
  if (match != recent_.rend()) {
    std::byte* start = match->start;
    recent_.erase(std::next(match).base());
    recent_bytes_ -= size;
    return {start, false};
  }

  const auto fit = holes_by_size_.lower_bound({size + alignment - page_size(), nullptr});
  if (fit == holes_by_size_.end()) {
    fail(Fault::no_memory, "cannot allocate ", bytes, " bytes: this process's ", size_, " of shared memory are in use");
  }
  const Extent hole{fit->second, fit->first};
  const size_t lead = padding(hole.start);
  add_hole({hole.start + lead + size, hole.size - lead - size});
  shorten_hole(hole, lead);
  return {hole.start + lead, true};
}

// Without memory for the books, the addresses are not used again.
void Arena::give_back(std::byte* start, size_t bytes) noexcept {
  const Extent extent{start, round_up(bytes, page_size())};
  attempt([&] { extent.size > kMostRecentBytes ? release(extent) : keep_for_reuse(extent); });
}

void Arena::keep_for_reuse(Extent extent) {
  recent_.push_back(extent);
  recent_bytes_ += extent.size;
  while (recent_bytes_ > kMostRecentBytes || recent_.size() > kMostRecentExtents) {
    const Extent oldest = recent_.front();
    recent_.pop_front();
    recent_bytes_ -= oldest.size;
    release(oldest);
  }
}

void Arena::make_private() const {
  std::ignore = mmap(base_, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, descriptor(), 0);
  madvise(base_, size_, MADV_DONTDUMP);
}

void Arena::release(Extent extent) {
  madvise(extent.start, extent.size, MADV_REMOVE);
  if (const auto after = holes_by_start_.find(extent.start + extent.size); after != holes_by_start_.end()) {
    extent.size += after->second;
    remove_hole({after->first, after->second});
  }
  if (const auto next = holes_by_start_.lower_bound(extent.start); next != holes_by_start_.begin()) {
    const auto [start, size] = *std::prev(next);
    if (start + size == extent.start) {
      extent = {start, size + extent.size};
      remove_hole({start, size});
    }
  }
  add_hole(extent);
}

void Arena::add_hole(Extent extent) {
  if (extent.size == 0) return;
  // Made apart, so that a lack of memory changes neither index.
  decltype(holes_by_size_) by_size{{extent.size, extent.start}};
  holes_by_start_.emplace(extent.start, extent.size);
  holes_by_size_.merge(by_size);
}

void Arena::shorten_hole(Extent hole, size_t size) noexcept {
  if (size == 0) return remove_hole(hole);
  holes_by_start_.find(hole.start)->second = size;
  auto entry = holes_by_size_.extract({hole.size, hole.start});
  entry.value().first = size;
  holes_by_size_.insert(std::move(entry));
}

void Arena::remove_hole(Extent extent) {
  holes_by_start_.erase(extent.start);
  holes_by_size_.erase({extent.size, extent.start});
}

}  // namespace farside
