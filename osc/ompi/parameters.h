/* The MCA parameters as the user gave them. read_settings.hpp checks them. */
#pragma once

#include <stdbool.h>  // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif

struct farside_parameters {
  char* btl;
  char* device;
  char* trace;
  char* timeline;
  int priority;
  int ranks_per_host;
  int stall_seconds;
  int timeout_seconds;
  bool cpu_atomics;
  bool cross_memory;
  bool progress_thread;
  bool tcp_lanes;
  bool strict;
  bool profile;
};
extern struct farside_parameters farside_parameters;

/* From the table of btls. */
const char* farside_btl_help(void);

void farside_register_parameters(void);
bool farside_wants_profile(void);

#ifdef __cplusplus
}
#endif
