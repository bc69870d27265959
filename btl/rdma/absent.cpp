// Stands in for the btls whose libraries' headers the build lacks.
#include "btl/registry.hpp"

namespace farside {

#ifdef FARSIDE_LACKS_UCX
std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup&) { fail(Fault::other, "Farside was built without UCX"); }
#endif
#ifdef FARSIDE_LACKS_VERBS
std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup&) { fail(Fault::other, "Farside was built without verbs"); }
#endif
#ifdef FARSIDE_LACKS_OFI
std::unique_ptr<NetworkBtl> open_ofi(const NetworkSetup&) { fail(Fault::other, "Farside was built without libfabric"); }
#endif

}  // namespace farside
