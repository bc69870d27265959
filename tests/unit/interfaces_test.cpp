// Which addresses the tcp btl offers and tries.
#include "btl/tcp/interfaces.hpp"

#include <gtest/gtest.h>

#include "btl/comma_list.hpp"

namespace farside::test {
namespace {

using namespace tcp;

std::vector<Interface> host_with(const TcpSetup& setup, const std::string& device = {}) {
  struct Row {
    const char* name;
    const char* subnet;
    int64_t speed;
  };
  std::vector<Interface> interfaces;
  for (const Row& row :
       {Row{"lo", "127.0.0.1/8", 0}, Row{"eno1", "192.168.1.1/24", 1'000}, Row{"eth0", "10.0.0.1/20", 25'000},
        Row{"eth0", "10.9.0.1/24", 25'000}, Row{"docker0", "172.17.0.1/16", 0}, Row{"lo", "::1/128", 0},
        Row{"eth0", "fd00::1/64", 25'000}, Row{"ib0", "fd01::1/64", 100'000}}) {
    if (const std::optional<Subnet> subnet = Subnet::parse(row.subnet))
      interfaces.push_back({row.name, *subnet, row.speed});
  }
  apply_lists(interfaces, setup, device);
  return interfaces;
}

std::string offered(const TcpSetup& setup, const std::string& device = {}) {
  std::string list;
  const std::optional<Error> error = attempt([&] {
    for (const Interface& each : interfaces_to_offer(host_with(setup, device)))
      list += (list.empty() ? "" : ",") + each.subnet.address.written();
  });
  return error ? error->what() : list;
}

std::string tried(const TcpSetup& setup, std::string_view peers, const std::string& last_reached = {}) {
  std::vector<IpAddress> addresses;
  for (const std::string& item : items_of(peers)) addresses.push_back(IpAddress::parse(item).value_or(IpAddress{}));
  std::string list;
  for (const IpAddress& address : addresses_to_try(host_with(setup), addresses, IpAddress::parse(last_reached)))
    list += (list.empty() ? "" : ",") + address.written();
  return list;
}

TEST(Interfaces, TheFastestComesFirstAndEachHasOneAddress) {
  EXPECT_EQ(offered({.exclude = "127.0.0.1/8,sppp"}), "fd01::1,10.0.0.1,192.168.1.1,172.17.0.1");
}

TEST(Interfaces, FollowOpenMpisLists) {
  EXPECT_EQ(offered({.include = "lo", .exclude = "127.0.0.1/8"}), "127.0.0.1");
  EXPECT_EQ(offered({.include = "eno1,10.9.0.0/16"}), "10.9.0.1,192.168.1.1");
  EXPECT_EQ(offered({.include = "10.0.15.0/20,fd00::/16"}), "10.0.0.1");
  EXPECT_EQ(offered({.include = "fd00::/15"}), "fd01::1,fd00::1");
  EXPECT_EQ(offered({.exclude = "lo,docker,10.9.0.0/24,ib"}), "192.168.1.1");
}

TEST(Interfaces, FollowUcxsListWithinOpenMpis) {
  EXPECT_EQ(offered({.exclude = "lo", .ucx_devices = "mlx5_0:1,eno1"}), "192.168.1.1");
  EXPECT_EQ(offered({.exclude = "lo,e,d", .ucx_devices = "eno1"}), "fd01::1");
  EXPECT_EQ(offered({.include = "eth0", .ucx_devices = "eno1"}), "10.0.0.1");
}

TEST(Interfaces, ANamedDeviceOverridesTheLists) { EXPECT_EQ(offered({.include = "eth0"}, "eno1"), "192.168.1.1"); }

TEST(Interfaces, ABadListIsNamed) {
  EXPECT_EQ(offered({.include = "eth"}),
            "btl_tcp_if_include \"eth\" leaves no interface that is up and has an address");
  EXPECT_TRUE(offered({.include = "10.0.16.0/20"}).starts_with("btl_tcp_if_include \"10.0.16.0/20\" leaves no"));
  EXPECT_TRUE(offered({.exclude = "0.0.0.0/0,ib0"}).starts_with("btl_tcp_if_exclude \"0.0.0.0/0,ib0\" leaves no"));
  EXPECT_TRUE(offered({}, "eth9").starts_with("osc_farside_device \"eth9\" leaves no"));
  for (const char* bad : {"10.0.0.1", "10.0.0/8", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/8x", "::/129"})
    EXPECT_TRUE(offered({.exclude = bad}).starts_with(text("btl_tcp_if_exclude holds \"", bad, "\""))) << bad;
}

TEST(Interfaces, APeersAddressThatThisHostHasTooIsTriedOnlyOnOneHost) {
  EXPECT_EQ(tried({}, "172.17.0.1,127.0.0.1,10.0.0.2"), "10.0.0.2");
  EXPECT_EQ(tried({}, "10.0.0.1,172.17.0.1"), "10.0.0.1,172.17.0.1");
}

TEST(Interfaces, AProvenSubnetComesFirstAndARoutedAddressLast) {
  EXPECT_EQ(tried({}, "10.5.0.2,10.0.0.2,192.168.1.2"), "10.0.0.2,192.168.1.2,10.5.0.2");
  EXPECT_EQ(tried({}, "10.5.0.2,10.0.0.2,192.168.1.2", "192.168.1.7"), "192.168.1.2,10.0.0.2,10.5.0.2");
}

TEST(Interfaces, NoAddressOnAnExcludedSubnetIsTried) {
  EXPECT_EQ(tried({.exclude = "eth0"}, "10.0.0.2,fd00::2,192.168.1.2"), "192.168.1.2");
}

}  // namespace
}  // namespace farside::test
