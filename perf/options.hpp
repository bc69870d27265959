#pragma once

#include <string>
#include <vector>

namespace bench {

enum class WindowKind { allocate, create, create_allocmem, dynamic, dynamic_allocmem };

enum class Operation {
  put,
  get,
  sum,
  replace,  // Accumulate(REPLACE) on bytes
  fetch,    // Get_accumulate(NO_OP) on bytes
  rget,     // with its wait
  rput,     // with its wait
  max,
  get_sum,  // Get_accumulate(SUM)
};

// What completes each iteration. The flushes and `none` run inside one long lock_all epoch.
enum class Sync { flush, flush_all, flush_local, none, lock, lock_shared, lock_all, fence, pscw };

struct Options {
  WindowKind window = WindowKind::allocate;
  double seconds_per_row = 0.1;
  Operation sweep_operation = Operation::put;
  Sync sweep_sync = Sync::flush;
  std::vector<int> cpus;  // empty to leave pinning to the launcher
  bool distance = false;
  bool list = false;
  bool help = false;
  std::vector<std::string> selection;
};

extern const char* const kUsage;

// Throws std::invalid_argument.
Options parse_options(int argc, char** argv);

}  // namespace bench
