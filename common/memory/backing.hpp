// The sparse memfds behind a process's shareable memory. A byte's offset in them is its address in that process, so
// there is one file, unless `ulimit -f` cuts the addresses into spans.
#pragma once

#include <map>

#include "common/address.hpp"
#include "common/system.hpp"

namespace farside {

class Backing {
 public:
  // This process's own, with no file yet.
  Backing();
  // A neighbour's, as it has last published them on its link.
  explicit Backing(const File& link);

  // Makes the files that the range lacks, and returns whether there were any.
  bool cover(AddressRange range);
  // Closes the files for whose addresses `is_unused` holds, and returns whether there were any.
  template <class Predicate>
  bool close_if(Predicate is_unused) {
    return std::erase_if(files_, [&](const auto& file) {
             return is_unused(AddressRange{RemoteAddress(file.first * span_), span_});
           }) > 0;
  }
  // Leaves the files in a message to the socket's other end, where any number of neighbours can peek at them.
  void publish(const File& socket) const;

  // These take whole pages that are covered.
  [[nodiscard]] bool map(AddressRange range, std::byte* at, int flags) const;
  void erase(AddressRange range) const;
  // Leaves out the holes, which read as zero.
  [[nodiscard]] bool copy(AddressRange range, std::byte* to) const;
  size_t touched_bytes(AddressRange range) const;
  // In all files. This one takes no time for each page.
  size_t touched_bytes() const;

 private:
  template <class Step>
  bool for_each_part(AddressRange range, Step step) const;
  template <class Step>
  bool for_each_extent(AddressRange range, Step step) const;

  uint64_t span_;
  std::map<uint64_t, File> files_;  // By address, in spans.
};

}  // namespace farside
