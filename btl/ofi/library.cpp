#include "btl/ofi/library.hpp"

#include <rdma/fi_ext.h>

#include <atomic>

namespace farside::ofi {
namespace {

// Null unless libfabric has taken it.
constinit std::atomic<fid_mem_monitor*> imported_monitor{};

void report_unmap(void* start, size_t bytes) {
  if (fid_mem_monitor* monitor = imported_monitor) monitor->import_ops->notify(monitor, start, bytes);
}

// Lasts as long as the process, since every later user of libfabric gets it too.
class Monitor {
 public:
  Monitor() {
    monitor_.fid.fclass = FI_CLASS_MEM_MONITOR;
    monitor_.export_ops = &operations_;
    fid* cache = nullptr;
    if (library().fi_open(FI_VERSION(1, 13), "mr_cache", nullptr, 0, 0, &cache, nullptr) != 0) return;
    // This is refused if Open MPI has done the same for its own traffic.
    if (fi_import_fid(cache, &monitor_.fid, 0) == 0) imported_monitor = &monitor_;
    fi_close(cache);
  }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() {
    if (imported_monitor.exchange(nullptr)) fi_close(&monitor_.fid);
  }

 private:
  // Open MPI reports all unmaps, so there is nothing to start or subscribe to.
  fi_ops_mem_monitor operations_{sizeof(fi_ops_mem_monitor),
                                 [](fid_mem_monitor*) { return 0; },
                                 [](fid_mem_monitor*) {},
                                 [](fid_mem_monitor*, const void*, size_t) { return 0; },
                                 [](fid_mem_monitor*, const void*, size_t) {},
                                 [](fid_mem_monitor*, const void*, size_t) { return true; }};
  fid_mem_monitor monitor_{};
};

}  // namespace

void check(ssize_t result, const char* action) {
  if (result < 0)
    fail(Fault::other, "libfabric cannot ", action, ": ", library().fi_strerror(static_cast<int>(-result)));
}

void share_unmap_reports(WatchUnmaps watch_unmaps) {
  if (!watch_unmaps || !watch_unmaps(report_unmap)) return;
  static Monitor monitor;  // NOLINT(misc-const-correctness): libfabric writes to it.
}

}  // namespace farside::ofi
