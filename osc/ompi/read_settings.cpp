#include "osc/ompi/read_settings.hpp"

#include "common/trace.hpp"
#include "osc/ompi/parameters.h"

namespace farside {

void read_topics() {
  const char* list = farside_parameters.trace;
  trace::enabled_topics = parse_list("osc_farside_trace", list ? list : "", trace::kTopicNames);
}

Settings read_settings() {
  const struct farside_parameters& given = farside_parameters;
  read_topics();
  const auto natural = [](const char* name, int value) {
    if (value < 0) fail(Fault::argument, "osc_farside_", name, " cannot be negative");
    return value;
  };
  return {.btl = static_cast<BtlChoice>(parse_choice("osc_farside_btl", given.btl ? given.btl : "", kBtlNames)),
          .cpu_atomics = given.cpu_atomics,
          .cross_memory = given.cross_memory,
          .progress_thread = given.progress_thread,
          .tcp_lanes = given.tcp_lanes,
          .ranks_per_host = natural("ranks_per_host", given.ranks_per_host),
          .stall_seconds = natural("stall_seconds", given.stall_seconds),
          .timeout_seconds = natural("timeout_seconds", given.timeout_seconds)};
}

}  // namespace farside
