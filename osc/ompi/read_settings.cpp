#include "osc/ompi/read_settings.hpp"

#include "common/trace.hpp"
#include "osc/engine/ompi.hpp"
#include "osc/engine/site.hpp"
#include "osc/ompi/parameters.h"
#include "osc/ompi/site.h"

const char* farside_btl_help() {
  static constexpr auto kHelp = [] {
    std::array<char, 200> help{};
    char* end = std::ranges::copy(std::string_view("The transport between hosts, one of"), help.data()).out;
    for (const std::string_view name : farside::kBtlNames) {
      *end++ = name == farside::kBtlNames.front() ? ':' : ',';
      *end++ = ' ';
      end = std::ranges::copy(name, end).out;
    }
    return help;
  }();
  return kHelp.data();
}

namespace farside {
namespace {

Site read_site() {
  const char* device = farside_parameters.device;
  return {.job = {farside_job_size(), farside_ranks_on_node(), ompi::rank_on_node()}, .device = device ? device : ""};
}

}  // namespace

void read_topics() {
  const char* list = farside_parameters.trace;
  trace::enabled_topics = parse_list("osc_farside_trace", list ? list : "", trace::kTopicNames);
}

Settings read_settings() {
  const struct farside_parameters& given = farside_parameters;
  read_topics();
  find_site = read_site;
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
