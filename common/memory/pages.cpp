#include "common/memory/pages.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/memory/limits.hpp"

namespace farside {
namespace {

constexpr size_t kPagesPerCall = 512;

}  // namespace

size_t touched_prefix(std::span<std::byte> range) {
  std::array<uint8_t, kPagesPerCall> pages;
  size_t done = 0;
  while (done < range.size()) {
    const size_t bytes = std::min(range.size() - done, kPagesPerCall * page_size());
    if (mincore(&range[done], bytes, pages.data()) != 0) break;
    for (size_t i = 0; i * page_size() < bytes; ++i, done += page_size()) {
      if (pages[i] % 2 == 0) return done;
    }
  }
  return done;
}

bool is_on_this_node(std::span<std::byte> range) {
  unsigned here = 0;
  if (syscall(SYS_getcpu, nullptr, &here, nullptr) != 0) return false;
  std::array<void*, kPagesPerCall> pages;
  std::array<unsigned, kPagesPerCall> nodes;
  for (size_t done = 0; done < range.size();) {
    size_t count = 0;
    for (; count < kPagesPerCall && done < range.size(); done += page_size()) pages[count++] = &range[done];
    if (syscall(SYS_move_pages, 0, count, pages.data(), nullptr, nodes.data(), 0) != 0) return false;
    if (std::any_of(nodes.data(), nodes.data() + count, [&](unsigned node) { return node != here; })) return false;
  }
  return true;
}

}  // namespace farside
