// The memory that the shared heap of this process takes, whoever has touched it.
#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace farside {

inline size_t backed_bytes() {
  size_t bytes = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat status {};
    if (std::filesystem::read_symlink(entry).native().starts_with("/memfd:farside") &&
        stat(entry.path().c_str(), &status) == 0)
      bytes += static_cast<size_t>(status.st_blocks) * 512;
  }
  return bytes;
}

}  // namespace farside
