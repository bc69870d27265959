// Stands in for the rest of this folder in a build without libfabric's headers.
#include "btl/ofi/ofi_btl.hpp"

namespace farside {

std::unique_ptr<NetworkBtl> open_ofi(const NetworkSetup&) { fail(Fault::other, "Farside was built without libfabric"); }

}  // namespace farside
