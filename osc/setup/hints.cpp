#include "osc/setup/hints.hpp"

#include <bit>

#include "common/error.hpp"
#include "osc/engine/settings.hpp"

namespace farside {

namespace {

// As C, Fortran, Python and Open MPI's own parameters spell them.
bool parse_flag(std::string_view key, std::string_view value) {
  constexpr std::array<std::string_view, 20> kNames{"false",   "true",   "no",       "yes",     "off",    "on",  "f",
                                                    "t",       "n",      "y",        ".false.", ".true.", ".f.", ".t.",
                                                    "disable", "enable", "disabled", "enabled", "0",      "1"};
  uint64_t number = 0;
  return attempt([&] { number = parse_number(key, value); }) ? parse_choice(key, value, kNames) % 2 == 1 : number != 0;
}

}  // namespace

const std::array<Hints::Key, 8> Hints::kKeys{{
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"same_size", "false"},
    {"same_disp_unit", "false"},
    {"alloc_shared_noncontig", "false"},
    {"mpi_accumulate_granularity", "0"},
    {"mpi_minimum_memory_alignment", "64"},
}};

// The keys that are only checked permit less than Farside gives anyway: accumulates are always ordered, and atomic
// against each other whatever their ops.
void Hints::set(std::string_view key, std::string_view value) {
  if (key == "no_locks") {
    no_locks = parse_flag(key, value);
  } else if (key == "alloc_shared_noncontig") {
    noncontiguous = parse_flag(key, value);
  } else if (key == "mpi_accumulate_granularity") {
    granularity = parse_number(key, value);
  } else if (key == "mpi_minimum_memory_alignment") {
    const uint64_t bytes = parse_number(key, value);
    if (bytes != 0 && !std::has_single_bit(bytes)) fail(Fault::argument, key, " must be a power of two, not ", bytes);
    alignment = bytes;
  } else if (key == "accumulate_ordering") {
    parse_list(key, value, std::array<std::string_view, 5>{"none", "rar", "raw", "war", "waw"});
  } else if (key == "accumulate_ops") {
    parse_choice(key, value, std::array<std::string_view, 2>{"same_op", "same_op_no_op"});
  } else {
    parse_flag(key, value);
  }
}

}  // namespace farside
