// What the core needs from Open MPI. osc/ompi/ provides it; the progress thread calls none of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "btl/network.hpp"
#include "btl/pml/pml_btl.hpp"
#include "osc/message/device.hpp"
#include "osc/message/operation.hpp"

namespace farside::ompi {

// Lets Open MPI's point-to-point traffic move, and polls Farside through its callback.
void progress();
void complete(Request* request, std::optional<Fault> fault);
bool watch_unmaps(UnmapListener listener);
// Open MPI's name for this process, as groups list it.
uint64_t process_name();
int rank_on_node();
// Null if Open MPI has none.
Accelerator* accelerator();

// The communicator of a call that creates a window. Valid during that call.
class Communicator {
 public:
  explicit Communicator(void* handle) : handle_(handle) {}

  int rank() const;
  int size() const;
  int least(int own) const;
  void allgather(const void* own, void* all, size_t bytes_each) const;
  void broadcast(void* data, size_t bytes, int root) const;
  // Collective, also where it throws.
  std::unique_ptr<PointToPoint> make_point_to_point() const;

 private:
  void* handle_;
};

}  // namespace farside::ompi
