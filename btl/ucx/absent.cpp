// Stands in for ucx_btl.cpp in a build without UCX's headers.
#include "btl/ucx/ucx_btl.hpp"

namespace farside {

std::unique_ptr<NetworkBtl> open_ucx(Receiver&, WatchUnmaps) { fail(Fault::other, "Farside was built without UCX"); }

}  // namespace farside
