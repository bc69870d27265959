#include "btl/ucx/library.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <tuple>

namespace farside {
namespace {

struct Held {
  int depth = 0;
  std::array<char, 256> first_error{};
};
thread_local Held held;

ucs_log_func_rc_t hold_back(const char*, unsigned, const char*, ucs_log_level_t level,
                            const ucs_log_component_config_t*, const char* format, va_list arguments) {
  if (held.depth == 0 || level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN) return UCS_LOG_FUNC_RC_CONTINUE;
  if (level == UCS_LOG_LEVEL_ERROR && held.first_error[0] == '\0')
    std::ignore = vsnprintf(held.first_error.data(), held.first_error.size(), format, arguments);
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

QuietUcx::QuietUcx() {
  [[maybe_unused]] static const bool is_installed = [] {
    if (!std::getenv("UCX_LOG_LEVEL")) ucx().ucs_log_push_handler(hold_back);
    return true;
  }();
  ++held.depth;
}

QuietUcx::~QuietUcx() {
  if (--held.depth == 0) held.first_error[0] = '\0';
}

std::string explain_ucx(ucs_status_t status) {
  return text(ucx().ucs_status_string(status), held.first_error[0] ? text(" (", held.first_error.data(), ")") : "");
}

void check_ucx(ucs_status_t status, const char* action) {
  if (status != UCS_OK) fail(Fault::other, "UCX cannot ", action, ": ", explain_ucx(status));
}

}  // namespace farside
