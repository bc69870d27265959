// osc/engine/ompi.hpp for rank 0 of a job that does not exist. Every other rank answers as this one does, from another
// host.
#pragma once

namespace farside::ompi {

struct SimulatedJob {
  int ranks;
  bool sizes_differ = false;
};

}  // namespace farside::ompi
