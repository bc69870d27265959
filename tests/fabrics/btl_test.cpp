// btl/ucx on loopback, and btl/ofi on each part of strict_libfabric.cpp, without MPI.
#include <algorithm>

#include "btl/ofi/library.hpp"
#include "tests/rdma/fixture.hpp"

namespace farside::test {
namespace {

class Fabric : public BtlTest, public testing::WithParamInterface<std::string> {
 protected:
  // Once UCX is loaded, it takes dlopen away from load_strict.c.
  static void SetUpTestSuite() { ofi::library(); }

  std::unique_ptr<NetworkBtl> open(NetworkSetup setup) override {
    setup.is_named = GetParam() == "ucx" || GetParam() == "tcp";
    if (GetParam() != "ucx") {
      setenv("FARSIDE_PLAYS", GetParam().c_str(), 1);
      setup.device = "played0";
      return open_ofi(setup);
    }
    setup.device = "lo";
    return open_ucx(setup);
  }
};

TEST_P(Fabric, FramesOfAllSizesArriveAtAReceiverThatStartsLate) {
  std::vector<Data> sent;
  for (unsigned i = 0; i < 200; ++i) sent.push_back(pattern((a().to(b()).limits().largest - 8) >> i % 12, i));
  for (const Data& payload : sent) a().send(a().to(b()), Data(8), payload);
  for (int i = 0; i < 100; ++i) poll(a());
  poll_until([&] { return b().frames.size() == sent.size() && a().unsent.messages == 0; });
  for (Data& frame : b().frames) frame.erase(frame.begin(), frame.begin() + 8);
  EXPECT_TRUE(std::ranges::is_permutation(sent, b().frames));
  EXPECT_EQ(a().unsent.borrowing, 0);
}

TEST_P(Fabric, AbandoningAPeerThatNeverPollsLetsGoOfAllAndSparesTheOthers) {
  connect(a(), b());
  Node& third = add_node(0xc);
  const Data payload(a().to(b()).limits().largest - 8);
  for (size_t sent = 0; sent < 32 * kMiB; sent += payload.size()) a().send(a().to(b()), Data(8), payload);
  for (int seconds = 0; seconds < 300; ++seconds) {
    a().btl->keep_time(Clock::now() + std::chrono::seconds(seconds));
    a().btl->poll();
  }
  ASSERT_EQ(a().to(b()).failure(), "");
  ASSERT_GT(a().unsent.borrowing, 0);
  a().to(b()).abandon("it is silent");
  repeat_until([&] { return a().unsent.messages == 0; }, [&] { poll(a()); });
  EXPECT_EQ(a().unsent.borrowing, 0);
  EXPECT_EQ(a().to(b()).failure(), "it is silent");
  // The silent one stays so. libfabric 1.17's tcp provider can crash if it is closed in the middle of receiving.
  a().send(a().to(third), Data(8));
  repeat_until([&] { return !third.frames.empty() && a().unsent.messages == 0; }, [&] { poll(a()), poll(third); });
}

class Tcp : public Fabric {};

TEST_P(Tcp, AClosedConnectionFailsTheSendsThatWaitForIt) {
  connect(a(), b());
  Endpoint& endpoint = a().to(b());
  const Data payload(endpoint.limits().largest - 8);
  for (size_t sent = 0; sent < 32 * kMiB; sent += payload.size()) a().send(endpoint, Data(8), payload);
  b().btl.reset();
  poll_until([&] { return a().unsent.messages == 0; });
  EXPECT_TRUE(contains(endpoint.failure(), GetParam() == "ucx" ? "UCX reports: " : "libfabric"));
}

TEST_P(Tcp, AConnectionThatClosedWhileIdleFailsALaterSend) {
  connect(a(), b());
  Endpoint& endpoint = a().to(b());
  b().btl.reset();
  poll_until([&] {
    if (a().unsent.messages == 0) a().send(endpoint, Data(8));
    return !endpoint.failure().empty();
  });
  EXPECT_TRUE(contains(endpoint.failure(), GetParam() == "ucx" ? "UCX reports: " : "libfabric"));
}

class Rdma : public Fabric {};

TEST_P(Rdma, WritesAndReadsOfAllSizesTouchOnlyTheirBytes) {
  ASSERT_TRUE(a().btl->is_accelerated());
  for (const size_t size : {size_t{1}, size_t{513}, 32 * kKiB, 32 * kKiB + 1, kMiB + 3}) {
    const Target target(a(), b(), size + 2);
    const Data data = pattern(size, 1);
    target.region->write(target.start() + 1, data, tally);
    finish();
    Data fetched = pattern(size + 2, 2);
    target.region->read(target.start(), fetched, tally);
    finish();
    EXPECT_TRUE(std::equal(data.begin(), data.end(), target.memory.begin() + 1)) << size;
    EXPECT_TRUE(target.memory.front() == std::byte{} && target.memory.back() == std::byte{}) << size;
    EXPECT_TRUE(fetched == target.memory) << size;
  }
  EXPECT_EQ(a().to(b()).failure(), "");
}

TEST_P(Rdma, AnAbandonedReadLeavesItsBufferAlone) {
  connect(a(), b());
  Target target(a(), b(), 64);
  std::ranges::fill(target.memory, std::byte{1});
  Data fetched(64);
  for (int i = 0; i < 500; ++i) target.region->read(target.start(), fetched, tally);
  const uint64_t posted = a().btl->counters().reads + a().btl->counters().sends;
  a().to(b()).abandon("it is silent");
  EXPECT_EQ(tally.pending + tally.borrowing, 0);
  poll_until([&] { return a().btl->counters().completions == posted; });
  EXPECT_TRUE(fetched == Data(64));
}

std::string name_of(const testing::TestParamInfo<std::string>& info) { return info.param; }
INSTANTIATE_TEST_SUITE_P(, Fabric, testing::Values("ucx", "cxi", "efa", "efa_direct", "opx", "tcp"), name_of);
INSTANTIATE_TEST_SUITE_P(, Tcp, testing::Values("ucx", "tcp"), name_of);
INSTANTIATE_TEST_SUITE_P(, Rdma, testing::Values("cxi", "cxi_with_own_keys", "efa", "efa_direct"), name_of);

}  // namespace
}  // namespace farside::test
