#include <arpa/inet.h>

#include <cstdlib>

#include "btl/verbs/diagnostics.hpp"
#include "btl/verbs/dialer.hpp"
#include "tests/rdma/peer_process.hpp"

namespace farside::test {
namespace {

using verbs::Contact;

Contact contact_of(const Node& node) { return Contact::parse(node.btl->address()); }

// Only the first address, so that a failure has one reason.
Contact single_contact_of(const Node& node) {
  Contact contact = contact_of(node);
  contact.listener_count = 1;
  return contact;
}

std::string standard_error_of(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  const std::string error = error_from(action);
  std::string output = testing::internal::GetCapturedStderr();
  EXPECT_EQ(error, "no error");
  return output;
}

class Connection : public VerbsTest {
 protected:
  // "interface rdma0, address 192.0.2.1, device rxe0"
  static std::string place() {
    verbs::EventChannel channel;
    const verbs::Device device(channel);
    return device.describe(device.interfaces().front());
  }

  // Also checks that everything queued is let go.
  void expect_failure(Node& from, const Contact& contact, const std::string& reason,
                      const std::function<void(const Endpoint&)>& wait = {}) {
    NetworkEndpoint& endpoint = from.btl->endpoint(contact.process, contact.bytes());
    const Data data(8);
    from.send(endpoint, data, data);
    endpoint.open_region(from.btl->expose({RemoteAddress(0), 0})->key())->write(RemoteAddress(0), data, tally);
    if (wait) wait(endpoint);
    finish();
    const SocketAddress& address = contact.listeners[0];
    EXPECT_EQ(endpoint.failure(),
              text("cannot connect to process 0x", std::hex, contact.process, std::dec, " at ", address.ip().written(),
                   " port ", address.port(), " from ", place(), ": ", reason));
    from.send(endpoint, data, data);
    EXPECT_EQ(from.unsent.messages, 0);
    EXPECT_EQ(from.unsent.borrowing, 0);
  }
};

TEST_F(Connection, AllConnectToAllAndToThemselvesAtOnce) {
  const std::array nodes{&a(), &b(), &add_node(0xc)};
  for (Node* from : nodes) {
    for (Node* to : nodes) from->send(from->to(*to), pattern(8, from->process));
  }
  const std::array expected{pattern(8, 0xa), pattern(8, 0xb), pattern(8, 0xc)};
  for (Node* node : nodes) {
    poll_until([&] { return node->frames.size() == nodes.size(); });
    EXPECT_TRUE(std::is_permutation(expected.begin(), expected.end(), node->frames.begin()));
  }
}

TEST_F(Connection, TheTraceNamesPeerInterfaceAddressAndDevice) {
  trace::enabled_topics = 1U << static_cast<unsigned>(trace::Topic::connect);
  const std::string lines = standard_error_of([&] { connect(a(), b()); });
  trace::enabled_topics = 0;
  const SocketAddress address = contact_of(b()).listeners[0];
  EXPECT_TRUE(contains(lines, text("verbs: connected to process 0xb at ", address.ip().written(), " port ",
                                   address.port(), " from ", place(), "\n")));
  EXPECT_TRUE(contains(lines, "verbs: accepted process 0xa at " + address.ip().written()));
  EXPECT_TRUE(contains(lines, " on " + place() + "\n"));
  EXPECT_TRUE(contains(place(), ", address " + address.ip().written() + ", device "));
}

TEST_F(Connection, AnAddressThatDoesNotResolve) {
  if (!is_in_guest()) GTEST_SKIP() << "changes an interface, so it runs only in scripts/rdma-guest";
  // Without ARP, as the guest starts, every address resolves.
  ASSERT_EQ(std::system("/run/busybox ip link set rdma0 arp on"), 0);
  Contact contact = single_contact_of(b());
  inet_pton(AF_INET, "192.0.2.77", &contact.listeners[0].v4.sin_addr);
  trace::enabled_topics = 1U << static_cast<unsigned>(trace::Topic::connect);
  const std::string lines =
      standard_error_of([&] { expect_failure(a(), contact, "the address does not resolve: Connection timed out"); });
  trace::enabled_topics = 0;
  EXPECT_TRUE(contains(lines, "verbs: tries again to reach process 0xb at 192.0.2.77"));
  EXPECT_EQ(std::system("/run/busybox ip link set rdma0 arp off"), 0);
}

TEST_F(Connection, AnAddressOfAFamilyThatTheDeviceLacks) {
  if (!is_in_guest()) GTEST_SKIP() << "only the device of scripts/rdma-guest is known to lack IPv6";
  Contact contact = single_contact_of(b());
  contact.listeners[0].v6.sin6_family = AF_INET6;
  inet_pton(AF_INET6, "2001:db8::1", &contact.listeners[0].v6.sin6_addr);
  expect_failure(a(), contact, "the address does not resolve: Address family not supported by protocol");
}

TEST_F(Connection, NoListener) {
  const Contact contact = single_contact_of(b());
  b().btl.reset();
  expect_failure(a(), contact, text("no listener at port ", contact.listeners[0].port()));
}

TEST_F(Connection, TheWrongDestination) {
  Contact contact = single_contact_of(b());
  contact.process = 0xd;
  expect_failure(
      a(), contact,
      "rejected as the wrong destination: asked for process 0xd, but the listener is process 0xb (" + place() + ")");
  EXPECT_TRUE(b().frames.empty());
}

TEST_F(Connection, AWrongToken) {
  Contact contact = single_contact_of(b());
  contact.token[1] ^= 1;
  expect_failure(a(), contact, "rejected for a wrong token");
  EXPECT_TRUE(b().frames.empty());
}

TEST_F(Connection, ADuplicateIsRejectedUntilTheFirstHasLeft) {
  connect(a(), b());
  expect_failure(add_node(a().process), single_contact_of(b()),
                 "rejected as stale or duplicate: the listener already has a connection from this identity");
  connect(a(), b());
  a().btl.reset();
  connect(add_node(a().process), b());
}

TEST_F(Connection, APeerThatNeverAnswers) {
  const Contact contact = single_contact_of(b());
  const std::unique_ptr<NetworkBtl> unpolled = std::move(b().btl);
  expect_failure(a(), contact, "timed out: the peer does not answer", [&](const Endpoint& endpoint) {
    for (int i = 0; i < 200; ++i) poll(a());
    EXPECT_EQ(endpoint.failure(), "");
    a().btl->keep_time(Clock::now() + 2 * verbs::Dialer::kPatience);
  });
}

TEST_F(Connection, TheNextAddressIsTriedAfterAFailure) {
  Contact contact = single_contact_of(b());
  contact.listeners[contact.listener_count++] = contact.listeners[0];
  contact.listeners[0] = contact_of(a()).listeners[0];
  a().send(a().btl->endpoint(b().process, contact.bytes()), Data(1));
  poll_until([&] { return !b().frames.empty(); });
  EXPECT_EQ(a().to(b()).failure(), "");
}

TEST_F(Connection, ForeignAddressesAndKeysAreRefused) {
  EXPECT_EQ(error_from([&] { a().btl->endpoint(1, Data(3)); }), "the peer's address is not one of btl/verbs");
  EXPECT_EQ(error_from([&] { a().to(b()).open_region(Data(3)); }), "the peer's key is not one of btl/verbs");
}

TEST_F(Connection, AnAccessOutsideTheRegionBreaksOnlyThatConnection) {
  Target target(a(), b(), 64);
  const Data data = pattern(8, 1);
  for (int i = 0; i < 200; ++i) target.region->write(target.start() + 60, data, tally);
  finish();
  EXPECT_TRUE(contains(a().to(b()).failure(), ": the peer has not exposed that memory (remote access error)"));
  EXPECT_TRUE(target.memory == Data(64));
  connect(add_node(0xc), b());
  connect(a(), a());
}

TEST_F(Connection, AKilledPeerFailsWhatIsUnderWay) {
  PeerProcess peer;
  const std::unique_ptr<RemoteRegion> region = peer.region_from(a());
  Data data(PeerProcess::kExposedBytes);
  region->write(peer.start(), std::span(data).first(1), tally);
  finish();
  peer.kill();
  for (int i = 0; i < 200; ++i) {
    region->read(peer.start(), data, tally);
    a().send(peer.endpoint_from(a()), Data(1000));
  }
  finish();
  EXPECT_EQ(a().unsent.messages, 0);
  EXPECT_TRUE(contains(peer.endpoint_from(a()).failure(), "lost the connection to process 0xc at "));
  connect(a(), b());
}

TEST_F(Connection, AbandoningAPeerLetsGoOfAllInAnyState) {
  const Data data(1000);
  connect(a(), b());
  for (const Node* peer : {&b(), &add_node(0xc)}) {
    for (int i = 0; i < 300; ++i) a().send(a().to(*peer), data, data);
    a().to(*peer).abandon("it is silent");
    EXPECT_EQ(a().unsent.messages, 0);
    for (int i = 0; i < 100; ++i) poll(a());
    EXPECT_EQ(a().to(*peer).failure(), "it is silent");
  }
  connect(a(), a());
}

TEST_F(Connection, RanksTakeEqualDevicesInTurnUnlessOneIsNamed) {
  if (!is_in_guest()) GTEST_SKIP() << "adds devices, so it runs only in scripts/rdma-guest";
  // A process lists the devices once, so this takes a new one.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const bool is_child = std::getenv("FARSIDE_HAS_MORE_DEVICES") != nullptr;
  const char* add =
      "for n in 1 2; do ip link add rdma$n up type dummy && ip address add 192.0.$((n + 1)).2/24 dev rdma$n "
      "&& rdma link add rxe$n type rxe netdev rdma$n || exit; done";
  ASSERT_TRUE(is_child || std::system(add) == 0);
  setenv("FARSIDE_HAS_MORE_DEVICES", "1", 1);
  const auto print_choices = [] {
    verbs::EventChannel channel;
    for (int rank = 0; rank < 3; ++rank) std::cerr << verbs::Device(channel, {}, rank).name() << ' ';
    for (const char* name : {"rxe2", "rxe1:1", "rdma2"}) std::cerr << verbs::Device(channel, name).name() << ' ';
    std::cerr << error_from([&] { verbs::Device(channel, "mlx5_0"); });
    _exit(0);
  };
  // The third is in another subnet.
  EXPECT_EXIT(print_choices(), testing::ExitedWithCode(0),
              "rxe0:1 rxe1:1 rxe0:1 rxe2:1 rxe1:1 rxe2:1 no active .* named mlx5_0");
  EXPECT_EQ(std::system("for n in 1 2; do rdma link delete rxe$n && ip link delete rdma$n || exit; done"), 0);
}

TEST_F(Connection, AnOrderlyExitIsSilentAndLosesNoFrame) {
  connect(a(), b());
  connect(b(), a());
  const Endpoint& endpoint = a().to(b());
  const std::string output = standard_error_of([&] {
    for (int i = 0; i < 20; ++i) b().send(b().to(a()), Data(100));
    repeat_until([&] { return b().unsent.messages == 0; }, [&] { poll(b()); });
    b().btl.reset();
    poll_until([&] { return !endpoint.failure().empty(); });
  });
  EXPECT_EQ(output, "");
  EXPECT_EQ(a().frames.size(), 20);
  EXPECT_TRUE(contains(endpoint.failure(), ": the peer has closed the connection or ended"));
}

TEST_F(Connection, DestructionDropsWhatIsUnderWay) {
  connect(a(), b());
  for (int i = 0; i < 300; ++i) a().send(a().to(b()), Data(1000));
  a().send(a().to(a()), Data(1));
  a().btl->prepare_to_sleep();
  a().btl.reset();
  EXPECT_EQ(a().unsent.messages, 0);
}

// These take a host that has lost its state, or minutes of the kernel's retries.
TEST(Diagnostics, NameWhatCannotBeProvoked) {
  const auto explain = [](rdma_cm_event_type type, int status) {
    return verbs::explain_event({nullptr, type, status, 0, {}}, 1, {});
  };
  EXPECT_TRUE(contains(explain(RDMA_CM_EVENT_REJECTED, verbs::kRejectedAsStale), "rejected as stale or duplicate: "));
  EXPECT_TRUE(contains(explain(RDMA_CM_EVENT_REJECTED, verbs::kRejectedOnTimeout), "timed out: "));
  EXPECT_EQ(explain(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT), "timed out: the peer does not answer");
  EXPECT_TRUE(contains(explain(RDMA_CM_EVENT_ROUTE_ERROR, -ETIMEDOUT), "the address does not resolve: "));
}

}  // namespace
}  // namespace farside::test
