// The choice of the btl between hosts, on sites of every kind.
#include "osc/setup/network_choice.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace farside::test {
namespace {

using Ports = std::vector<FabricPort>;

Ports infiniband() { return {{"mlx5_0:1", "mlx5_core"}, {"mlx5_1:1", "mlx5_core"}}; }
Ports roce() { return {{"rocep65s0:1", "bnxt_en"}}; }
Ports slingshot() { return {{"cxi0", "cxi"}}; }
Ports efa() { return {{"rdmap0s6:1", "efa"}}; }
Ports omni_path() { return {{"hfi1_0:1", "hfi1"}}; }

Site ob1(const char* btl, Ports ports = {}) {
  return {.pml = "ob1", .transports = {"self", "vader", btl, "tcp"}, .ports = std::move(ports)};
}
Site cm(const char* mtl, Ports ports = {}) { return {.pml = "cm", .transports = {mtl}, .ports = std::move(ports)}; }
Site ucx(Ports ports = {}) { return {.pml = "ucx", .ports = std::move(ports)}; }

Site with_ucx_settings(Site site, const char* devices, const char* transports) {
  site.tcp.ucx_devices = devices;
  site.ucx_transports = transports;
  return site;
}
Site with(Site site, std::string Site::*field, const char* value) {
  site.*field = value;
  return site;
}

NetworkChoice choose(const std::vector<Site>& sites, std::span<const Rejection> rejections,
                     const Settings& settings = {}) {
  std::vector<Findings> findings(sites.size());
  std::ranges::transform(sites, findings.begin(), findings_at);
  return choose_network(settings, findings, rejections);
}

// The btls that are chosen in turn, if each is rejected. Those of which the user is warned have a "!".
std::string choices(const std::vector<Site>& sites, const Settings& settings = {}) {
  std::string names;
  for (std::vector<Rejection> rejections; rejections.size() < kBtls.size();) {
    const NetworkChoice choice = choose(sites, rejections, settings);
    if (choice.btl == BtlChoice::automatic) break;
    names += text(names.empty() ? "" : " ", name_of(choice.btl), choice.loss.empty() ? "" : "!");
    if (choice.btl == BtlChoice::pml) break;
    rejections.push_back({choice.btl, "it fails"});
  }
  return names;
}

TEST(NetworkChoice, OnHostsThatAreAlike) {
  struct Row {
    const char* what;
    Site site;
    const char* choices;
  };
  const Ports slingshot_and_roce{slingshot()[0], roce()[0]};
  for (const Row& row : std::vector<Row>{
           {"InfiniBand", ucx(infiniband()), "ucx verbs ofi pml!"},
           {"InfiniBand under openib", ob1("openib", infiniband()), "ucx verbs ofi pml!"},
           {"InfiniBand under libfabric", cm("ofi", infiniband()), "ucx verbs ofi pml!"},
           {"InfiniBand that Open MPI leaves idle", ob1("tcp", infiniband()), "ucx verbs ofi tcp! pml!"},
           {"RoCE", ucx(roce()), "ucx verbs ofi pml!"},
           {"RoCE that Open MPI leaves idle", ob1("tcp", roce()), "ucx verbs ofi tcp! pml!"},
           {"Slingshot", cm("ofi", slingshot()), "ofi pml!"},
           {"Slingshot under a btl", ob1("ofi", slingshot()), "ofi pml!"},
           {"Slingshot beside RoCE", cm("ofi", slingshot_and_roce), "ofi pml!"},
           {"Slingshot, with UCX on TCP", ucx(slingshot()), "ofi tcp! pml!"},
           {"EFA", cm("ofi", efa()), "ofi pml!"},
           {"EFA that Open MPI leaves idle", ob1("tcp", efa()), "ofi tcp! pml!"},
           {"Omni-Path under PSM2", cm("psm2", omni_path()), "ofi pml!"},
           {"Omni-Path under libfabric", cm("ofi", omni_path()), "ofi pml!"},
           {"Omni-Path that Open MPI leaves idle", ob1("tcp", omni_path()), "ofi verbs tcp! pml!"},
           {"a provider without a known device", cm("ofi"), "ofi pml!"},
           {"Portals beside RoCE", cm("portals4", roce()), "pml!"},
           {"usNIC", ob1("usnic", {{"usnic_0:1", "enic"}}), "pml!"},
           {"Ethernet", ob1("tcp"), "tcp pml!"},
           {"Ethernet under UCX", ucx(), "tcp pml!"},
           {"Ethernet under libfabric", with(cm("ofi"), &Site::ofi_providers, "tcp;ofi_rxm"), "tcp pml!"},
           {"UCX_NET_DEVICES without the ports", with_ucx_settings(ucx(infiniband()), "eth0", ""), "tcp pml!"},
           {"UCX_NET_DEVICES with one port", with_ucx_settings(ucx(infiniband()), "mlx5_1:1", ""), "ucx pml!"},
           {"UCX_NET_DEVICES against one port", with_ucx_settings(ob1("tcp", infiniband()), "^mlx5_1:1", ""),
            "ucx tcp! pml!"},
           {"UCX_TLS without RDMA", with_ucx_settings(ucx(infiniband()), "all", "tcp,sm,self"), "tcp pml!"},
           {"UCX_TLS against RDMA", with_ucx_settings(ob1("tcp", roce()), "", "^ib"), "tcp pml!"},
           {"UCX_TLS with DC", with_ucx_settings(ucx(infiniband()), "", "dc_x,sm"), "ucx verbs ofi pml!"},
           {"UCX_TLS against DC", with_ucx_settings(ucx(infiniband()), "", "^dc"), "ucx verbs ofi pml!"},
           {"UCX_TLS, where Open MPI has no UCX", with_ucx_settings(ob1("openib", roce()), "", "tcp"),
            "ucx verbs ofi pml!"},
           {"a named port", with(cm("ofi", slingshot_and_roce), &Site::device, "rocep65s0:1"), "ucx verbs ofi tcp!"},
           {"a named interface", with(ucx(infiniband()), &Site::device, "eth0"), "tcp"},
       }) {
    EXPECT_EQ(choices({row.site, row.site}), row.choices) << row.what;
  }
}

TEST(NetworkChoice, OnHostsThatDiffer) {
  EXPECT_EQ(choices({ob1("tcp", infiniband()), ob1("tcp")}), "tcp! pml!");
  EXPECT_EQ(choices({ucx(), ucx(infiniband()), ucx(infiniband())}), "pml!");
  EXPECT_EQ(choices({ucx(infiniband()), ucx(roce())}), "ucx verbs ofi pml!");
  EXPECT_EQ(choose({ob1("tcp", efa()), ob1("tcp", efa()), ob1("tcp")}, {}).reason,
            "rank 0 has EFA and rank 2 has nothing faster than TCP");
}

TEST(NetworkChoice, AUcxWithoutVerbsGivesWayToVerbs) {
  const std::array<Rejection, 1> rejections{{{BtlChoice::ucx, "UCX has no RDMA transport"}}};
  const NetworkChoice choice = choose({ob1("tcp", infiniband())}, rejections);
  EXPECT_EQ(choice.btl, BtlChoice::verbs);
  EXPECT_EQ(choice.reason, "the hosts have an RDMA device; not ucx, because UCX has no RDMA transport");
  EXPECT_EQ(choice.loss, "");
}

TEST(NetworkChoice, WithoutTcpLanesThereIsNoTcpBtl) {
  EXPECT_EQ(choices({ob1("tcp")}, {.tcp_lanes = false}), "pml");
  EXPECT_EQ(choices({ob1("tcp", roce())}, {.tcp_lanes = false}), "ucx verbs ofi pml!");
}

TEST(NetworkChoice, FindsThePortsThatAreUp) {
  namespace fs = std::filesystem;
  const fs::path classes = fs::temp_directory_path() / text("farside-classes-", random_word());
  EXPECT_EQ(list_fabric_ports(classes), Ports());
  for (const auto& [port, state] :
       {std::pair{"hfi1_0/ports/1", "4: ACTIVE"}, {"rxe0/ports/1", "1: DOWN"}, {"rxe0/ports/2", "4: ACTIVE"}}) {
    fs::create_directories(classes / "infiniband" / port);
    std::ofstream(classes / "infiniband" / port / "state") << state << "\n";
  }
  fs::create_directories(classes / "cxi/cxi0");
  fs::create_directories(classes / "infiniband/hfi1_0/device");
  fs::create_symlink("../../../bus/pci/drivers/hfi1", classes / "infiniband/hfi1_0/device/driver");
  EXPECT_EQ(list_fabric_ports(classes), (Ports{slingshot()[0], omni_path()[0], {"rxe0:2", ""}}));
  fs::remove_all(classes);
}

}  // namespace
}  // namespace farside::test
