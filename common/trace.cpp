#include "common/trace.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <tuple>

namespace farside::trace {
namespace {

int own_rank = 0;

}  // namespace

void set_rank(int rank) { own_rank = rank; }

void write_line(std::string_view line) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  std::string whole = text("[farside ", host.data(), ":", own_rank, "] ", line);
  // Window names and info values come from users, and must not forge lines or steer a terminal.
  std::replace_if(
      whole.begin(), whole.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  whole += '\n';
  std::ignore = write(STDERR_FILENO, whole.data(), whole.size());
}

}  // namespace farside::trace
