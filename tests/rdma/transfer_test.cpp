#include <poll.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "btl/verbs/device.hpp"
#include "tests/rdma/peer_process.hpp"

namespace farside::test {
namespace {

// Writes, reads, atomics, sends and completions.
using Cost = std::array<uint64_t, 5>;

class Transfer : public VerbsTest {
 protected:
  Cost cost_of(const std::function<void()>& operations) {
    const RdmaCounters before = a().btl->counters();
    operations();
    poll_until([&] { return tally.pending == 0 && a().unsent.messages == 0; });
    const RdmaCounters after = a().btl->counters();
    return {after.writes - before.writes, after.reads - before.reads, after.atomics - before.atomics,
            after.sends - before.sends, after.completions - before.completions};
  }

  static bool wakes(const Node& node, int milliseconds) {
    pollfd source{node.btl->wake_descriptor(), POLLIN, 0};
    return ::poll(&source, 1, milliseconds) == 1;
  }
  static void fall_asleep(Node& node) {
    repeat_until([&] { return node.take_turn() && !wakes(node, 0); }, [] {});
  }
};

TEST_F(Transfer, FramesOfAllSizesArrive) {
  Endpoint& endpoint = a().to(b());
  std::vector<size_t> sizes(600);
  std::iota(sizes.begin(), sizes.end(), 0);
  const auto [largest, batch] = endpoint.limits();
  sizes.insert(sizes.end(), {batch - 1, batch, batch + 1, largest - 1, largest});
  std::vector<Data> sent;
  for (const size_t size : sizes) {
    const Bytes frame = sent.emplace_back(pattern(size, size));
    const size_t head = size % 2 == 0 ? std::min<size_t>(size, 24) : size;
    a().send(endpoint, frame.first(head), frame.subspan(head));
  }
  poll_until([&] { return b().frames.size() == sent.size() && a().unsent.messages == 0; });
  EXPECT_TRUE(b().frames == sent);
  EXPECT_EQ(a().unsent.borrowing, 0);
  EXPECT_TRUE(contains(error_from([&] { a().send(endpoint, Data(endpoint.limits().largest + 1)); }), "too long"));
}

TEST_F(Transfer, FramesWaitForAReceiverThatDoesNotPollAndHoldUpNobodyElse) {
  connect(a(), b());
  std::vector<Data> sent;
  for (unsigned i = 0; i < 400; ++i) a().send(a().to(b()), sent.emplace_back(pattern(i % 4 == 0 ? 20'000 : 100, i)));
  // Hundreds of retries, where a finite count allows six.
  const Clock::time_point later = Clock::now() + std::chrono::milliseconds(500);
  repeat_until([&] { return Clock::now() > later; }, [&] { poll(a()); });
  EXPECT_GT(a().unsent.messages, 0);

  Node& other = add_node(0xc);
  a().send(a().to(other), sent.front());
  repeat_until([&] { return !other.frames.empty(); },
               [&] {
                 poll(a());
                 poll(other);
               });

  poll_until([&] { return b().frames.size() == sent.size() && a().unsent.messages == 0; });
  EXPECT_TRUE(b().frames == sent);
  EXPECT_EQ(a().to(b()).failure(), "");
}

// Outlasts the kernel's retries of a connection request. Run it with --gtest_also_run_disabled_tests.
TEST_F(Transfer, DISABLED_NothingFailsWhenNobodyPollsForMinutes) {
  connect(a(), b());
  for (int i = 0; i < 100; ++i) a().send(a().to(b()), Data(8));
  Node& slow_to_accept = add_node(0xc);
  a().send(a().to(slow_to_accept), Data(8));
  Node& slow_to_confirm = add_node(0xd);
  slow_to_confirm.send(slow_to_confirm.to(a()), Data(8));
  for (Node* node : {&slow_to_confirm, &a()}) {
    do {
      fall_asleep(*node);
    } while (wakes(*node, 1000));
  }
  std::this_thread::sleep_for(std::chrono::minutes(2));
  poll_until([&] { return b().frames.size() == 100 && !slow_to_accept.frames.empty() && !a().frames.empty(); });
  EXPECT_EQ(a().to(b()).failure() + a().to(slow_to_accept).failure() + slow_to_confirm.to(a()).failure(), "");
}

TEST_F(Transfer, WritesAndReadsOfAllSizesTouchOnlyTheirBytes) {
  Target target(a(), b(), kMiB + 2);
  for (const size_t size : {0, 1, 8, 219, 220, 221, 512, 513, 8192, 8193, 32768, 32769, 1 << 20}) {
    const Data data = pattern(size, size);
    target.region->write(target.start() + 1, data, tally);
    finish();
    Data expected(size + 2);
    std::copy(data.begin(), data.end(), expected.begin() + 1);
    EXPECT_EQ(std::memcmp(target.memory.data(), expected.data(), size + 2), 0) << size;

    Data fetched(size + 2);
    target.region->read(target.start() + 1, std::span(fetched).subspan(1, size), tally);
    finish();
    EXPECT_EQ(std::memcmp(fetched.data(), expected.data(), size + 2), 0) << size;
  }
}

TEST_F(Transfer, SplitsAtTheDevicesMessageLimit) {
  verbs::EventChannel channel;
  const size_t size = verbs::Device(channel).longest_message() + 5;
  if (size > 64 * kMiB) GTEST_SKIP() << "the device takes messages of " << size / kMiB << " MiB";
  Target target(a(), b(), size);
  const Data data = pattern(size, 1);
  Data fetched(size);
  EXPECT_EQ(cost_of([&] { target.region->write(target.start(), data, tally); }), (Cost{2, 0, 0, 0, 1}));
  EXPECT_EQ(cost_of([&] { target.region->read(target.start(), fetched, tally); }), (Cost{0, 2, 0, 0, 1}));
  EXPECT_EQ(std::memcmp(target.memory.data(), data.data(), size), 0);
  EXPECT_EQ(std::memcmp(fetched.data(), data.data(), size), 0);
}

TEST_F(Transfer, MoreOperationsThanTheQueuesHold) {
  constexpr size_t kCount = 2500;
  Target target(a(), b(), kCount);
  const Data data = pattern(kCount, 2);
  Data fetched(kCount);
  for (int i = 0; i < int{kCount}; ++i) target.region->write(target.start() + i, {&data[i], 1}, tally);
  finish();
  for (int i = 0; i < int{kCount}; ++i) target.region->read(target.start() + i, {&fetched[i], 1}, tally);
  target.region.reset();
  finish();
  EXPECT_TRUE(fetched == data);
}

TEST_F(Transfer, AtomicsFromAPeerAndThroughLoopbackExcludeEachOther) {
  if (!a().btl->has_atomics()) GTEST_SKIP() << "the device has no atomics";
  Target target(a(), b(), sizeof(uint64_t));
  const std::unique_ptr<RemoteRegion> own = b().to(b()).open_region(target.registration->key());
  std::vector<uint64_t> tickets(400);
  for (size_t i = 0; i < tickets.size(); ++i)
    (i % 2 == 0 ? own : target.region)->fetch_add(target.start(), 1, tickets[i], tally);
  finish();
  std::sort(tickets.begin(), tickets.end());
  for (size_t i = 0; i < tickets.size(); ++i) ASSERT_EQ(tickets[i], i);

  const auto compare_swap = [&](uint64_t expected, uint64_t desired) {
    uint64_t before = 0;
    target.region->compare_swap(target.start(), expected, desired, before, tally);
    finish();
    return before;
  };
  constexpr uint64_t kWide = 0x0102'0304'0506'0708;
  EXPECT_EQ(compare_swap(7, 9), 400);
  EXPECT_EQ(compare_swap(400, kWide), 400);
  EXPECT_EQ(compare_swap(0, 0), kWide);
  EXPECT_EQ(std::memcmp(target.memory.data(), &kWide, sizeof kWide), 0);
}

TEST_F(Transfer, EachOperationCostsOneRequestAndOneCompletion) {
  Target target(a(), b(), kMiB);
  RemoteRegion& region = *target.region;
  for (const size_t size : {size_t{8}, 4 * kKiB, kMiB}) {
    Data data(size);
    EXPECT_EQ(cost_of([&] { region.write(target.start(), data, tally); }), (Cost{1, 0, 0, 0, 1}));
    EXPECT_EQ(cost_of([&] { region.read(target.start(), data, tally); }), (Cost{0, 1, 0, 0, 1}));
  }
  for (const size_t size : {size_t{8}, 32 * kKiB})
    EXPECT_EQ(cost_of([&] { a().send(a().to(b()), Data(size)); }), (Cost{0, 0, 0, 1, 1}));
  EXPECT_EQ(b().btl->counters().completions, 0);
  if (!a().btl->has_atomics()) return;
  uint64_t before = 0;
  EXPECT_EQ(cost_of([&] { region.fetch_add(target.start(), 1, before, tally); }), (Cost{0, 0, 1, 0, 1}));
  EXPECT_EQ(cost_of([&] { region.compare_swap(target.start(), 1, 2, before, tally); }), (Cost{0, 0, 1, 0, 1}));
}

TEST_F(Transfer, ABurstSharesCompletions) {
  Target target(a(), b(), 8);
  connect(a(), b());
  const Data data(8);
  const auto burst = [&] {
    for (int i = 0; i < 1 + 4 * 16; ++i) target.region->write(target.start(), data, tally);
  };
  EXPECT_EQ(cost_of(burst), (Cost{65, 0, 0, 0, 5}));
}

TEST_F(Transfer, ReachesAStoppedProcess) {
  const PeerProcess peer;
  const std::unique_ptr<RemoteRegion> region = peer.region_from(a());
  Data fetched(PeerProcess::kExposedBytes);
  region->read(peer.start(), std::span(fetched).first(1), tally);  // Accepting takes the peer's CPU.
  finish();
  peer.stop();
  const Data data = pattern(fetched.size(), 3);
  region->write(peer.start(), data, tally);
  finish();
  region->read(peer.start(), fetched, tally);
  finish();
  EXPECT_TRUE(fetched == data);
}

TEST_F(Transfer, RequestsFramesAndCompletionsWakeASleeper) {
  constexpr int kForever = 60'000;
  fall_asleep(b());
  a().send(a().to(b()), Data(1));
  repeat_until([&] { return wakes(b(), 0); }, [&] { poll(a()); });
  EXPECT_GT(b().btl->poll(), 0);
  poll_until([&] { return b().frames.size() == 1 && a().unsent.messages == 0; });

  fall_asleep(a());
  fall_asleep(b());
  a().send(a().to(b()), Data(1));
  ASSERT_TRUE(wakes(b(), kForever));
  // A frame that waits forbids sleep, and is kept for the poll.
  EXPECT_EQ(b().btl->prepare_to_sleep(), Btl::Rest::not_now);
  EXPECT_EQ(b().frames.size(), 1);
  b().btl->poll();
  EXPECT_EQ(b().frames.size(), 2);
  ASSERT_TRUE(wakes(a(), kForever));
  a().btl->poll();
  EXPECT_EQ(a().unsent.messages, 0);
}

}  // namespace
}  // namespace farside::test
