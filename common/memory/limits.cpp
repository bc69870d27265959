#include "common/memory/limits.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/address.hpp"
#include "common/error.hpp"

namespace farside {
namespace {

struct sysinfo machine() {
  struct sysinfo info {};
  sysinfo(&info);
  return info;
}

// A missing file and "max" both mean no limit. Sums of two do not overflow.
uint64_t read_limit(const std::string& path) {
  constexpr uint64_t kNone = UINT64_MAX / 2;
  uint64_t bytes = 0;
  return std::ifstream(path) >> bytes ? std::min(bytes, kNone) : kNone;
}

// Each version of cgroups has only two of these files.
uint64_t limit_of(const std::string& cgroup) {
  const uint64_t swap = std::min(machine().totalswap * machine().mem_unit, read_limit(cgroup + "/memory.swap.max"));
  const uint64_t memory = std::min(read_limit(cgroup + "/memory.max"), read_limit(cgroup + "/memory.limit_in_bytes"));
  return std::min(memory + swap, read_limit(cgroup + "/memory.memsw.limit_in_bytes"));
}

// In a container, the path may not exist, and the root is the container's own cgroup.
void tighten(CgroupLimit& tightest, const std::string& root, std::string path) {
  for (;; path.erase(path.rfind('/'))) {
    struct stat status {};
    const uint64_t bytes = limit_of(root + path);
    if (bytes <= tightest.bytes && stat((root + path).c_str(), &status) == 0) tightest = {status.st_ino, bytes};
    if (path.find('/') == std::string::npos) return;
  }
}

CgroupLimit find_cgroup_limit() {
  CgroupLimit tightest;
  std::ifstream file("/proc/self/cgroup");
  file.exceptions(std::ios::badbit);
  for (std::string number, controllers, path;
       std::getline(std::getline(std::getline(file, number, ':'), controllers, ':'), path);) {
    if (controllers.empty()) tighten(tightest, "/sys/fs/cgroup", path);
    if (controllers == "memory") tighten(tightest, "/sys/fs/cgroup/memory", path);
  }
  return tightest;
}

}  // namespace

size_t page_size() {
  static const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return size;
}

uint64_t machine_memory() {
  static const uint64_t bytes = (machine().totalram + machine().totalswap) * machine().mem_unit;
  return bytes;
}

CgroupLimit cgroup_limit() {
  static const CgroupLimit limit = find_cgroup_limit();
  return limit;
}

uint64_t limit_on(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

void fail_naming_limit(const char* action) {
  struct Suspect {
    int error;
    int resource;
    const char* name;
    uint64_t unit;
  };
  static constexpr Suspect kSuspects[] = {{ENOMEM, RLIMIT_AS, "ulimit -v", kKiB},
                                          {EAGAIN, RLIMIT_MEMLOCK, "ulimit -l", kKiB},
                                          {EFBIG, RLIMIT_FSIZE, "ulimit -f", kKiB},
                                          {EMFILE, RLIMIT_NOFILE, "ulimit -n", 1},
                                          {ETOOMANYREFS, RLIMIT_NOFILE, "ulimit -n", 1}};
  const int error = errno;
  for (const Suspect& suspect : kSuspects) {
    const uint64_t limit = limit_on(suspect.resource);
    if (error != suspect.error || limit == RLIM_INFINITY) continue;
    fail(Fault::no_memory, "cannot ", action, ": ", std::generic_category().message(error), " (`", suspect.name,
         "` is ", limit / suspect.unit, suspect.unit == kKiB ? " KiB)" : ")");
  }
  fail_call(Fault::no_memory, action);
}

}  // namespace farside
