// The pure choices: UCX's settings, libfabric's provider, and the NIC of a rank.
#include <gtest/gtest.h>

#include <list>
#include <map>

#include "btl/ofi/provider.hpp"
#include "btl/rdma/nic.hpp"
#include "btl/ucx/plan.hpp"
#include "btl/verbs/device.hpp"
#include "tests/rdma/fixture.hpp"

namespace farside::test {
namespace {

std::string value_in(const UcxSettings& settings, const std::string& name) {
  return std::map(settings.begin(), settings.end())[name];
}

TEST(UcxPlan, StaysWithinTheSitesTransports) {
  struct Row {
    const char* site;
    const char* messages;
    const char* rdma;
  };
  for (const auto [site, messages, rdma] : std::initializer_list<Row>{
           {"all", "rc_v,rc_x,dc_x,ud_v,ud_x", "rc_v,rc_x,dc_x"},
           {"ib,sm,self", "rc_v,rc_x,dc_x,ud_v,ud_x", "rc_v,rc_x,dc_x"},
           {"dc", "dc_x", "dc_x"},
           {"^dc", "rc_v,rc_x,ud_v,ud_x", "rc_v,rc_x"},
           {"^dc_mlx5,rc_v,ud", "rc_x", "rc_x"},
           {"rc,tcp,cuda", "rc_v,rc_x", "rc_v,rc_x"},
           {"\\rc_verbs,ud_verbs:aux", "rc_v", "rc_v"},
           {"ud,sm", "ud_v,ud_x", "none"},
       }) {
    const UcxPlan plan = plan_ucx({.transports = site, .has_verbs_device = true});
    EXPECT_EQ(value_in(plan.messages, "TLS"), messages) << site;
    EXPECT_EQ(plan.rdma ? value_in(*plan.rdma, "TLS") : "none", rdma) << site;
  }
}

TEST(UcxPlan, TakesTcpOnlyIfTheBtlIsNamed) {
  for (UcxSituation situation : std::initializer_list<UcxSituation>{{},
                                                                    {.transports = "tcp,sm", .has_verbs_device = true},
                                                                    {.transports = "^ib", .has_verbs_device = true},
                                                                    {.devices = "eth0", .has_verbs_device = true}}) {
    EXPECT_TRUE(contains(error_from([&] { plan_ucx(situation); }), "UCX may use no RDMA network"));
    situation.is_named = true;
    const UcxPlan plan = plan_ucx(situation);
    EXPECT_FALSE(plan.rdma);
    EXPECT_EQ(value_in(plan.messages, "NET_DEVICES"), situation.devices);
    EXPECT_EQ(value_in(plan.messages, "TLS"), situation.transports == "all" ? "^sm" : "");
  }
}

std::vector<size_t> nics_of(std::initializer_list<int> ranks, std::initializer_list<rdma::Nic> nics) {
  std::vector<size_t> chosen;
  for (const int rank : ranks) chosen.push_back(rdma::choose_nic(nics, rank));
  return chosen;
}

TEST(Nic, SpeedComesFirstThenLocalityThenTurns) {
  using Chosen = std::vector<size_t>;
  EXPECT_EQ(nics_of({0, 1}, {{100, true}, {200, false}}), (Chosen{1, 1}));
  EXPECT_EQ(nics_of({0, 1}, {{100, false}, {100, true}}), (Chosen{1, 1}));
  EXPECT_EQ(nics_of({0, 1, 2}, {{100, true}, {25, true}, {100, true}}), (Chosen{0, 2, 0}));
  EXPECT_EQ(nics_of({0, 1}, {{100, false}, {100, false}}), (Chosen{0, 1}));
  const std::initializer_list<rdma::Nic> second_socket{{1, false}, {1, false}, {1, true}, {1, true}};
  EXPECT_EQ(nics_of({1, 3, 5, 7}, second_socket), (Chosen{2, 3, 2, 3}));
  EXPECT_EQ(nics_of({4, 5, 6, 7}, second_socket), (Chosen{2, 2, 3, 3}));
}

TEST(Nic, ReadsTheKernelsListsOfProcessors) {
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(17, &own);
  for (const char* list : {"17", "0-17", "0-7,16-23", "1,3,17,19"}) EXPECT_TRUE(rdma::lists_any_of(list, own)) << list;
  for (const char* list : {"", "1,7", "0-16,18-4000000000"}) EXPECT_FALSE(rdma::lists_any_of(list, own)) << list;
}

TEST(Nic, APortsSpeedIsItsWidthTimesThatOfALane) {
  const auto gigabits = [](uint8_t width, uint8_t speed) {
    ibv_port_attr port{};
    port.active_width = width;
    port.active_speed = speed;
    return verbs::speed_of(port) / 1000;
  };
  EXPECT_EQ(gigabits(2, 32), 100);   // 4x EDR
  EXPECT_EQ(gigabits(1, 64), 50);    // 1x HDR
  EXPECT_EQ(gigabits(16, 64), 100);  // 2x HDR
  EXPECT_EQ(gigabits(2, 128), 400);  // 4x NDR
  EXPECT_EQ(gigabits(0, 0), 0);
}

// Provider, fabric and domain.
using Offers = std::vector<std::array<std::string, 3>>;

std::string taken_from(Offers offers, bool is_named, int index_on_host = 0, const std::string& device = {}) {
  struct Entry {
    fi_info info;
    fi_fabric_attr fabric;
    fi_domain_attr domain;
  };
  std::vector<Entry> entries(offers.size());
  for (size_t i = 0; i < offers.size(); ++i) {
    auto& [info, fabric, domain] = entries[i];
    fabric.prov_name = offers[i][0].data();
    fabric.name = offers[i][1].data();
    domain.name = offers[i][2].data();
    info.fabric_attr = &fabric;
    info.domain_attr = &domain;
    info.next = i + 1 < offers.size() ? &entries[i + 1].info : nullptr;
  }
  try {
    const fi_info& info = ofi::choose_domain(&entries[0].info, device, is_named, index_on_host);
    return text(info.fabric_attr->name, ' ', info.domain_attr->name,
                ofi::network_of(info) == ofi::Network::rdma ? " RDMA" : "");
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Provider, IsAFabricsUnlessTheBtlIsNamed) {
  const Offers ethernet{
      {"psm3", "TCP-10.0.0.0/8", "eth0"}, {"udp;ofi_rxd", "udp", "eth0"}, {"tcp", "tcp", "eth0"}, {"tcp", "tcp", "lo"}};
  EXPECT_EQ(taken_from(ethernet, false), "libfabric has no provider for a fast network");
  EXPECT_EQ(taken_from(ethernet, true, 1), "tcp eth0");
  EXPECT_EQ(taken_from(ethernet, true, 0, "lo"), "tcp lo");
  EXPECT_EQ(taken_from(ethernet, true, 0, "cxi0"),
            "libfabric has no provider for reliable messages on cxi0 (osc_farside_device)");

  const Offers slingshot{
      {"tcp", "tcp", "hsn0"}, {"cxi", "cxi", "cxi0"}, {"cxi", "cxi", "cxi0"}, {"cxi", "cxi", "cxi1"}};
  EXPECT_EQ(taken_from(slingshot, false, 0), "cxi cxi0 RDMA");
  EXPECT_EQ(taken_from(slingshot, false, 1), "cxi cxi1 RDMA");
  EXPECT_EQ(taken_from(slingshot, false, 1, "cxi0"), "cxi cxi0 RDMA");
  EXPECT_EQ(taken_from({{"efa", "efa-direct", "rdmap0-rdm"}, {"efa", "efa", "rdmap0-rdm"}}, false),
            "efa rdmap0-rdm RDMA");
  EXPECT_EQ(taken_from({{"opx", "OPX-100", "hfi1_0"}, {"verbs;ofi_rxm", "IB-0xfe80", "hfi1_0"}}, false),
            "OPX-100 hfi1_0");
  EXPECT_EQ(taken_from({{"verbs;ofi_rxm", "IB-0xfe80", "mlx5_0"}}, false), "IB-0xfe80 mlx5_0 RDMA");
  EXPECT_EQ(taken_from({{"verbs;ofi_rxm", "Ethernet-iWARP", "cxgb4_0"}}, false), "Ethernet-iWARP cxgb4_0");
}

}  // namespace
}  // namespace farside::test
