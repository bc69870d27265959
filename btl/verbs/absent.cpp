// Stands in for btl/verbs in a build without rdma-core's headers.
#include "btl/verbs/verbs_btl.hpp"

namespace farside {

std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup&) { fail(Fault::other, "Farside was built without verbs"); }

}  // namespace farside
