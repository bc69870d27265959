// Errors are exceptions inside Farside. osc/ompi/ turns them into MPI error classes.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <system_error>

namespace farside {

enum class Fault : uint8_t {
  argument,
  attach,
  base,
  count,
  displacement,
  flavor,
  group,
  no_memory,
  op,
  other,
  range,
  rank,
  shared,
  size,
  sync,
  truncate,
  type,
};

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.exceptions(std::ios::badbit);  // Or a lack of memory would just cut the text short.
  (out << ... << parts);
  return out.str();
}

// Takes its parts by value, so that a check on a fast path does not force them into memory.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Fault fault,
                                                 Parts... parts) {  // NOLINT(performance-unnecessary-value-param)
  throw Error(fault, text(parts...));
}

// For a system call that has just set errno.
[[noreturn]] inline void fail_call(Fault fault, const char* action) {
  fail(fault, "cannot ", action, ": ", std::generic_category().message(errno));
}

// Made ahead, since a copy takes no memory.
inline const Error kOutOfMemory{Fault::no_memory, "out of memory"};  // NOLINT(cert-err58-cpp)

// The error for the exception being handled.
inline Error current_error() noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return error;
    } catch (const std::bad_alloc&) {
      return kOutOfMemory;
    } catch (const std::exception& error) {
      return {Fault::other, error.what()};
    }
  } catch (...) {
    return kOutOfMemory;
  }
}

// Returns what the step has thrown.
template <class Step>
std::optional<Error> attempt(Step&& step) noexcept {
  try {
    step();
    return {};
  } catch (...) {
    return current_error();
  }
}

}  // namespace farside
