#include "common/memory/backing.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>

#include "common/memory/descriptors.hpp"
#include "common/memory/limits.hpp"

namespace farside {
namespace {

constexpr uint64_t kAllAddresses = uint64_t{1} << 60;

struct Publication {
  uint64_t span;
  std::array<uint64_t, kMostDescriptors> places;
};

[[noreturn]] void fail_for_file_size() {
  errno = EFBIG;
  fail_naming_limit("create shared memory");
}

File make_file(uint64_t size) {
  if (size > limit_on(RLIMIT_FSIZE)) fail_for_file_size();  // The kernel would send SIGXFSZ.
  const int descriptor = memfd_create("farside", MFD_CLOEXEC);
  if (descriptor < 0) fail_naming_limit("create shared memory");
  File file(descriptor, "create shared memory");
  if (fchmod(descriptor, S_IRUSR | S_IWUSR) != 0 || ftruncate(descriptor, static_cast<off_t>(size)) != 0)
    fail_call(Fault::no_memory, "size shared memory");
  return file;
}

}  // namespace

Backing::Backing() : span_(std::bit_floor(std::min(limit_on(RLIMIT_FSIZE), kAllAddresses))) {
  if (span_ < page_size()) fail_for_file_size();
}

Backing::Backing(const File& link) {
  Publication publication{};
  std::vector<File> files;
  if (!receive_descriptors(link, std::as_writable_bytes(std::span(&publication, 1)), files, MSG_PEEK))
    fail_naming_limit("open a neighbour's shared memory");
  span_ = publication.span;
  for (size_t i = 0; i < files.size(); ++i) files_.emplace(publication.places[i], std::move(files[i]));
}

bool Backing::cover(AddressRange range) {
  decltype(files_) added;
  for (uint64_t place = range.start.value() / span_; place * span_ < range.end(); ++place) {
    if (files_.contains(place)) continue;
    if (files_.size() + added.size() == kMostDescriptors) fail_for_file_size();
    added.emplace(place, make_file(span_));
  }
  const bool has_grown = !added.empty();
  files_.merge(added);
  return has_grown;
}

void Backing::publish(const File& socket) const {
  Publication publication{span_, {}};
  std::vector<int> descriptors;
  for (const auto& [place, file] : files_) {
    publication.places[descriptors.size()] = place;
    descriptors.push_back(file.descriptor());
  }
  if (!send_descriptors(socket, std::as_bytes(std::span(&publication, 1)), descriptors))
    fail_naming_limit("offer shared memory");
}

// Calls step(descriptor, offset in the file, offset in the range, bytes) while it returns true.
template <class Step>
bool Backing::for_each_part(AddressRange range, Step step) const {
  for (uint64_t at = range.start.value(), bytes = 0; at < range.end(); at += bytes) {
    bytes = std::min(range.end() - at, span_ - at % span_);
    const auto file = files_.find(at / span_);
    const int descriptor = file == files_.end() ? -1 : file->second.descriptor();
    if (!step(descriptor, static_cast<off_t>(at % span_), at - range.start.value(), bytes)) return false;
  }
  return true;
}

bool Backing::map(AddressRange range, std::byte* at, int flags) const {
  return for_each_part(range, [&](int file, off_t offset, size_t done, size_t bytes) {
    return mmap(at + done, bytes, PROT_READ | PROT_WRITE, flags | MAP_FIXED, file, offset) != MAP_FAILED;
  });
}

void Backing::erase(AddressRange range) const {
  for_each_part(range, [](int file, off_t offset, size_t, size_t bytes) {
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, static_cast<off_t>(bytes)) == 0;
  });
}

// As for_each_part(), without the holes.
template <class Step>
bool Backing::for_each_extent(AddressRange range, Step step) const {
  return for_each_part(range, [&](int file, off_t first, size_t done, size_t bytes) {
    const off_t end = first + static_cast<off_t>(bytes);
    for (off_t at = first, hole = 0; (at = lseek(file, at, SEEK_DATA)) >= 0 && at < end; at = hole) {
      hole = std::min(lseek(file, at, SEEK_HOLE), end);
      if (hole <= at || !step(file, at, done + static_cast<size_t>(at - first), static_cast<size_t>(hole - at)))
        return false;
    }
    return true;
  });
}

bool Backing::copy(AddressRange range, std::byte* to) const {
  return for_each_extent(range, [&](int file, off_t offset, size_t done, size_t bytes) {
    for (ssize_t copied = 0; bytes > 0; offset += copied, done += copied, bytes -= copied) {
      copied = pread(file, to + done, bytes, offset);
      if (copied <= 0) return false;
    }
    return true;
  });
}

size_t Backing::touched_bytes(AddressRange range) const {
  size_t total = 0;
  for_each_extent(range, [&](int, off_t, size_t, size_t bytes) { return total += bytes, true; });
  return total;
}

size_t Backing::touched_bytes() const {
  size_t total = 0;
  for (const auto& [place, file] : files_) {
    struct stat status {};
    fstat(file.descriptor(), &status);
    total += static_cast<size_t>(status.st_blocks) * S_BLKSIZE;
  }
  return total;
}

}  // namespace farside
