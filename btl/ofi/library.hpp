// libfabric is loaded at run time, so that a machine without it still runs Farside.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <string>

#include "btl/network.hpp"
#include "common/library.hpp"

namespace farside::ofi {

// All other calls are inline, and go through the provider's own tables.
#define FARSIDE_OFI_FUNCTIONS(X) \
  X(fi_version) X(fi_getinfo) X(fi_dupinfo) X(fi_freeinfo) X(fi_fabric) X(fi_open) X(fi_strerror)

struct Library : LoadedLibrary {
  Library() : LoadedLibrary("libfabric", "libfabric.so.1") {}
  FARSIDE_OFI_FUNCTIONS(FARSIDE_FUNCTION)
};
inline const Library& library() { return loaded<Library>(); }

struct Close {
  void operator()(fi_info* info) const { library().fi_freeinfo(info); }
  template <class Object>
  void operator()(Object* object) const {
    fi_close(&object->fid);
  }
};
template <class Object>
using Owned = std::unique_ptr<Object, Close>;

// Throws if the result is an error.
void check(ssize_t result, const char* action);

// libfabric and Open MPI both patch munmap to keep their registration caches right, and only one of them can. This has
// libfabric listen to Open MPI. Call it before opening a domain.
void share_unmap_reports(WatchUnmaps watch_unmaps);

}  // namespace farside::ofi
