// Stands in for the rest of this folder in a build without UCX's headers.
#include "btl/ucx/ucx_btl.hpp"

namespace farside {

std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup&) { fail(Fault::other, "Farside was built without UCX"); }

}  // namespace farside
