// UCX is loaded at run time, so that a machine without it still runs Farside.
#pragma once

#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include "common/library.hpp"

namespace farside {

// clang-format off
#define FARSIDE_UCX_FUNCTIONS(X) \
  X(ucm_set_external_event) X(ucm_vm_munmap) X(ucs_status_string) X(ucs_log_push_handler) \
  X(ucp_get_version) X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) \
  X(ucp_init_version) X(ucp_cleanup) \
  X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_get_address) X(ucp_worker_release_address) \
  X(ucp_worker_progress) X(ucp_worker_arm) X(ucp_worker_get_efd) X(ucp_worker_set_am_recv_handler) \
  X(ucp_ep_create) X(ucp_ep_close_nbx) X(ucp_am_send_nbx) X(ucp_request_check_status) X(ucp_request_free) \
  X(ucp_config_print) X(ucp_mem_map) X(ucp_mem_unmap) X(ucp_rkey_pack) X(ucp_rkey_buffer_release) \
  X(ucp_ep_rkey_unpack) X(ucp_rkey_destroy) X(ucp_put_nbx) X(ucp_get_nbx) X(ucp_ep_flush_nbx)
// clang-format on

struct UcxLibrary : LoadedLibrary {
  UcxLibrary() : LoadedLibrary("UCX", "libucp.so.0") {}
  FARSIDE_UCX_FUNCTIONS(FARSIDE_FUNCTION)
};
inline const UcxLibrary& ucx() { return loaded<UcxLibrary>(); }

// UCX prints an error wherever a call fails. Farside reports those failures itself, or goes around them.
// While one lives, UCX's warnings and errors on this thread are not printed, unless UCX_LOG_LEVEL is set.
class QuietUcx {
 public:
  QuietUcx();
  QuietUcx(const QuietUcx&) = delete;
  QuietUcx& operator=(const QuietUcx&) = delete;
  ~QuietUcx();
};

// With the first error that the outermost QuietUcx has held back.
std::string explain_ucx(ucs_status_t status);
// Throws unless `status` is UCS_OK.
void check_ucx(ucs_status_t status, const char* action);

}  // namespace farside
