#include "btl/ucx/plan.hpp"

#include <algorithm>
#include <array>

#include "btl/comma_list.hpp"
#include "common/error.hpp"

namespace farside {
namespace {

// The names by which UCX_TLS can mean a transport. The first includes what it needs in order to connect.
using Names = std::array<std::string_view, 4>;
constexpr std::array<Names, 3> kReliable{
    {{"rc_v", "rc_verbs", "rc", "ib"}, {"rc_x", "rc_mlx5", "rc", "ib"}, {"dc_x", "dc_mlx5", "dc", "ib"}}};
constexpr std::array<Names, 2> kDatagram{{{"ud_v", "ud_verbs", "ud", "ib"}, {"ud_x", "ud_mlx5", "ud", "ib"}}};
constexpr Names kTcp{"tcp"};

bool allows(std::string_view setting, const Names& names) {
  if (setting == "all") return true;
  const bool excludes = setting.starts_with('^');
  for (std::string& item : items_of(setting.substr(excludes ? 1 : 0))) {
    if (item.starts_with('\\')) item.erase(0, 1);  // It only says that the name is no alias.
    if (!item.empty() && std::ranges::find(names, item) != names.end()) return !excludes;
  }
  return excludes;
}

template <size_t Count>
std::string allowed_of(std::string_view setting, const std::array<Names, Count>& transports, std::string list = {}) {
  for (const Names& names : transports) {
    if (allows(setting, names)) list += text(list.empty() ? "" : ",", names[0]);
  }
  return list;
}

// UCX calls an RDMA port "mlx5_0:1", and an interface "eth0".
bool may_name_port(const std::string& devices) { return devices == "all" || devices.find(':') != std::string::npos; }

}  // namespace

UcxPlan plan_ucx(const UcxSituation& situation) {
  const bool has_port = situation.has_verbs_device && may_name_port(situation.devices);
  const std::string reliable = has_port ? allowed_of(situation.transports, kReliable) : "";
  const std::string fast = has_port ? allowed_of(situation.transports, kDatagram, reliable) : "";
  if (!situation.is_named && fast.empty()) {
    fail(Fault::other, "UCX may use no RDMA network (transports ", situation.transports, ", devices ",
         situation.devices, ")");
  }

  // A keepalive would declare a rank lost during an outage, even when nobody waits for it.
  const UcxSettings common{
      {"NET_DEVICES", situation.devices}, {"KEEPALIVE_INTERVAL", "inf"}, {"WARN_INVALID_CONFIG", "n"}};
  UcxPlan plan{common, {}};
  UcxSettings& messages = plan.messages;
  messages.emplace_back("MAX_EAGER_RAILS", "1");
  // Sending in place needs a registration on an RDMA device, which read-only memory or a low ulimit -l refuses. On TCP,
  // UCX 1.13 aborts if the connection is reset meanwhile.
  messages.emplace_back("ZCOPY_THRESH", "inf");
  if (!situation.is_named) {
    messages.emplace_back("TLS", fast);
  } else if (situation.transports == "all") {
    messages.emplace_back("TLS", "^sm");  // btl/shm serves the host.
  }
  if (situation.is_named && allows(situation.transports, kTcp)) {
    const std::string tcp = situation.prefixes_tcp_settings ? "TCP_" : "";
    messages.emplace_back(tcp + "TX_SEG_SIZE", std::to_string(kUcxSegment));
    messages.emplace_back(tcp + "RX_SEG_SIZE", std::to_string(kUcxSegment));
    messages.emplace_back(tcp + "PUT_ENABLE", "n");
    messages.emplace_back(tcp + "KEEPIDLE", "inf");
  }
  if (!reliable.empty()) {
    plan.rdma = common;
    plan.rdma->emplace_back("TLS", reliable);
    plan.rdma->emplace_back("ZCOPY_THRESH", std::to_string(kUcxRegistersFrom));
  }
  return plan;
}

}  // namespace farside
