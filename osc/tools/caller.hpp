// Where the program has called MPI from.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace farside {

// Holds no address, so that it means the same in another process.
struct Caller {
  std::string call;
  std::string file;  // The executable or library. Empty if the stack cannot be unwound.
  uint64_t offset = 0;

  auto operator<=>(const Caller&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The innermost frame outside MPI and Farside. `call` is a literal. The result stays for good.
const Caller& caller_of(const char* call);
// As in "MPI_Put at /src/halo.c:12". Runs addr2line, and without debug information gives the file and offset.
std::string describe(const Caller& caller);

}  // namespace farside
