#include "btl/rdma/nic.hpp"

#include <glob.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <vector>

namespace farside::rdma {

size_t choose_nic(std::span<const Nic> nics, int index_on_host) {
  const uint64_t top = std::ranges::max(nics, {}, &Nic::speed).speed;
  std::vector<size_t> fastest;
  std::vector<size_t> near;
  for (size_t i = 0; i < nics.size(); ++i) {
    if (nics[i].speed != top) continue;
    fastest.push_back(i);
    if (nics[i].is_near) near.push_back(i);
  }
  if (near.empty()) near = fastest;
  // Launchers may deal ranks to the sockets in turn, and then those of one socket have every second index.
  const size_t sockets = fastest.size() / near.size();
  return near[index_on_host / sockets % near.size()];
}

bool lists_any_of(const std::string& list, const cpu_set_t& processors) {
  std::istringstream ranges(list);
  for (unsigned first = 0; ranges >> first; ranges.ignore()) {
    unsigned last = first;
    if (ranges.peek() == '-') ranges.ignore() >> last;
    for (unsigned processor = first; processor <= last && processor < CPU_SETSIZE; ++processor) {
      if (CPU_ISSET(processor, &processors)) return true;
    }
  }
  return false;
}

bool is_near(const std::string& directory) {
  std::string list;
  std::ifstream(directory + "/local_cpulist") >> list;
  cpu_set_t own;
  return list.empty() || sched_getaffinity(0, sizeof own, &own) != 0 || lists_any_of(list, own);
}

// Not std::filesystem, whose directory iterator ends the process when memory runs out.
bool host_has_verbs_device() {
  glob_t devices{};
  const bool has_device = glob("/dev/infiniband/uverbs*", GLOB_NOSORT, nullptr, &devices) == 0;
  globfree(&devices);
  return has_device;
}

}  // namespace farside::rdma
