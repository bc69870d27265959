// From what the ranks have found to the btl between their hosts. Pure: no MPI, no system call, no shared state.
//
// Farside never takes a worse network than Open MPI's own messages do, nor one that the user has excluded.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "osc/engine/settings.hpp"
#include "osc/engine/site.hpp"

namespace farside {

// Of a host's fabrics, the later one counts: a host with one of the dearer kinds often has RoCE for its storage too.
enum class Fabric : uint8_t { none, rdma, efa, omni_path, slingshot, libfabric, other };

// What a rank tells the others of its site.
struct Findings {
  Fabric fabric = Fabric::none;
  bool open_mpi_uses_it = false;
  bool ucx_settings_exclude = false;  // Some port.
  bool names_device = false;
};

Findings findings_at(const Site& site);

// A btl that has been tried, and has not opened on all ranks or not carried their probes.
struct Rejection {
  BtlChoice btl;
  std::string reason;
};

struct NetworkChoice {
  BtlChoice btl;       // `automatic` if none is left.
  std::string reason;  // It follows "because".
  // What is lost without the user having asked for it, or empty.
  std::string_view loss{};
};

// The btl to try next, when osc_farside_btl is auto.
NetworkChoice choose_network(const Settings& settings, std::span<const Findings> ranks,
                             std::span<const Rejection> rejections);

}  // namespace farside
