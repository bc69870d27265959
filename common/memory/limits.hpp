// What the machine, the cgroups and `ulimit` allow a process.
#pragma once

#include <cstddef>
#include <cstdint>

namespace farside {

size_t page_size();
// What one page of page-table entries maps.
inline size_t huge_page_size() { return page_size() / sizeof(uint64_t) * page_size(); }
// RAM and swap: more than this, the machine plainly cannot back.
uint64_t machine_memory();

struct CgroupLimit {
  uint64_t cgroup = 0;  // Equal for the processes of a host that share the limit.
  uint64_t bytes = UINT64_MAX;
};
// The tightest on this process, with the swap that it may use. As it was at the first call.
CgroupLimit cgroup_limit();

// The soft limit.
uint64_t limit_on(int resource);
// As fail_call(), and names the `ulimit` that errno points to.
[[noreturn]] void fail_naming_limit(const char* action);

}  // namespace farside
