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

std::string from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

TcpSetup read_tcp_setup() {
  constexpr int kUsualFirstPort = 1024;
  const farside_tcp_parameters given = farside_read_tcp_parameters();
  TcpSetup setup{.include = given.if_include,
                 .exclude = given.if_exclude,
                 .ucx_devices = from_environment("UCX_NET_DEVICES"),
                 .timeout_seconds = static_cast<uint32_t>(farside_parameters.timeout_seconds)};
  if (given.port_min <= 0 && given.port_range <= 0) return setup;
  setup.first_port = given.port_min > 0 && given.port_min <= UINT16_MAX ? given.port_min : kUsualFirstPort;
  const int ports_above = UINT16_MAX - setup.first_port;
  setup.last_port =
      setup.first_port + (given.port_range > 0 ? std::min(given.port_range - 1, ports_above) : ports_above);
  return setup;
}

Site read_site() {
  Site site{.job = {farside_job_size(), farside_ranks_on_node(), ompi::rank_on_node()},
            .device = farside_parameters.device ? farside_parameters.device : "",
            .tcp = read_tcp_setup(),
            .pml = farside_pml_name(),
            .ofi_providers = farside_ofi_providers(),
            .ucx_transports = from_environment("UCX_TLS"),
            .ports = list_fabric_ports("/sys/class")};
  while (const char* name = farside_pml_transport(static_cast<int>(site.transports.size())))
    site.transports.emplace_back(name);
  return site;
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
          .strict = given.strict,
          .profile = farside_wants_profile(),
          .ranks_per_host = natural("ranks_per_host", given.ranks_per_host),
          .stall_seconds = natural("stall_seconds", given.stall_seconds),
          .timeout_seconds = natural("timeout_seconds", given.timeout_seconds)};
}

}  // namespace farside
