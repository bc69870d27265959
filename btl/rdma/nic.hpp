// Which of a host's NICs a rank takes.
#pragma once

#include <sched.h>

#include <cstdint>
#include <span>
#include <string>

namespace farside::rdma {

struct Nic {
  uint64_t speed;  // In any unit.
  bool is_near;    // To a processor that this process may run on.
};

// The fastest, and of those the near ones, which the ranks of a host take in turn. `nics` must not be empty.
size_t choose_nic(std::span<const Nic> nics, int index_on_host);

// Whether a list like "0-7,16-23" names one of the processors.
bool lists_any_of(const std::string& list, const cpu_set_t& processors);
// `directory` is the device's in sysfs. One that does not tell its place is near.
bool is_near(const std::string& directory);

// Whether the kernel offers any device to rdma-core. Cheaper than loading a library to ask.
bool host_has_verbs_device();

}  // namespace farside::rdma
