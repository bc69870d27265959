// Frames over a socket pair, and the tcp btl over loopback.
#include <gtest/gtest.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>

#include "btl/tcp/endpoint.hpp"
#include "btl/tcp/tcp_btl.hpp"
#include "dice.hpp"

namespace farside::test {
namespace {

using namespace tcp;

constexpr size_t kLargest = 200 * kKiB;

// Keeps each frame, and has a place for payloads while `places` is set.
struct Collector final : Receiver {
  void receive(Frame frame) noexcept override {
    ByteVector& whole = frames.emplace_back(frame.head.begin(), frame.head.end());
    whole.insert(whole.end(), frame.tail.begin(), frame.tail.end());
    placed += frame.tail.data() == place.data() ? 1 : 0;
  }
  std::byte* place_for(Bytes, size_t) noexcept override { return places ? place.data() : nullptr; }

  std::vector<ByteVector> frames;
  ByteVector place = ByteVector(kLargest);
  bool places = false;
  int placed = 0;
};

class Sockets : public testing::Test {
 protected:
  MessagePtr message_of(const ByteVector& whole, size_t head) {
    MessagePtr message = pool.take(unsent);
    std::copy_n(whole.begin(), head, message->append(head));
    if (head < whole.size()) message->borrow(Bytes(whole).subspan(head));
    return message;
  }

  MessagePool pool;
  Unsent unsent;
  Dice dice{1};
};

class FrameSockets : public Sockets {
 protected:
  // With little room, so that frames leave in parts.
  static std::array<File, 2> make_pair() {
    std::array<int, 2> pair{-1, -1};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair.data());
    const int room = 30000;
    setsockopt(pair[0], SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    return {File(pair[0], "make a socket"), File(pair[1], "make a socket")};
  }
  void drain() {
    while (writer.push() + reader.read() > 0) {
    }
  }

  std::array<File, 2> ends = make_pair();
  Collector collector;
  ReceiveBuffers buffers{kLargest};
  FrameSocket writer{ends[0].descriptor(), collector, buffers};
  FrameSocket reader{ends[1].descriptor(), collector, buffers};
};

TEST_F(FrameSockets, RandomFramesArriveWholeAndInOrder) {
  std::vector<ByteVector> sent;
  for (const bool places : {false, true}) {
    collector.places = places;
    for (int i = 0; i < 1500; ++i) {
      const size_t size = dice.between(1, kLargest >> dice.between(0, 16));
      const size_t head = dice.one_in(2) ? size : dice.between(1, std::min(size, Endpoint::kLongestBorrowingHead));
      writer.send(message_of(sent.emplace_back(dice.bytes(size)), head));
      for (uint64_t steps = dice.between(0, 4); steps > 0; --steps) dice.one_in(2) ? writer.push() : reader.read();
    }
    drain();
    EXPECT_EQ(collector.placed > 0, places);
  }
  EXPECT_TRUE(collector.frames == sent);
  EXPECT_EQ(unsent.messages, 0U);
}

TEST_F(FrameSockets, FramesSurviveACutAtEveryByte) {
  const ByteVector frame = dice.bytes(40);
  collector.places = true;
  writer.send(message_of(frame, 10));
  ByteVector wire(kKiB);
  wire.resize(recv(ends[1].descriptor(), wire.data(), wire.size(), 0));
  for (size_t cut = 1; cut < wire.size(); ++cut) {
    for (const Bytes part : {Bytes(wire).first(cut), Bytes(wire).subspan(cut)}) {
      ASSERT_EQ(write(ends[0].descriptor(), part.data(), part.size()), std::ssize(part));
      drain();
    }
  }
  EXPECT_TRUE(collector.frames == std::vector(wire.size() - 1, frame));
}

TEST_F(FrameSockets, APlaceThatIsWithdrawnIsNotWritten) {
  const ByteVector frame = dice.bytes(kLargest);
  collector.places = true;
  writer.send(message_of(frame, 8));
  reader.read();
  ASSERT_TRUE(std::equal(&frame[8], &frame[108], collector.place.begin()));
  collector.places = false;
  const ByteVector before = collector.place;
  drain();
  EXPECT_TRUE(collector.place == before);
  EXPECT_EQ(collector.frames.size(), 1U);
}

TEST_F(FrameSockets, AFrameThatIsTooLongEndsTheConnection) {
  const ByteVector frame(kLargest + 1);
  writer.send(message_of(frame, 8));
  drain();
  EXPECT_EQ(reader.failure(), "it has sent a frame that is too long");
  EXPECT_TRUE(collector.frames.empty());
}

TEST_F(FrameSockets, APeerThatIsGoneTakesNoMessagesAndRaisesNoSignal) {
  const ByteVector frame(kLargest);
  writer.send(message_of(frame, 8));
  ends[1] = File();
  writer.push();
  writer.send(message_of(frame, 8));
  EXPECT_EQ(unsent.messages, 0U);
  writer.read();
  EXPECT_TRUE(writer.failure().starts_with("TCP reports: ")) << writer.failure();
}

TEST_F(FrameSockets, AGoodbyeComesAfterTheBacklog) {
  const ByteVector frame = dice.bytes(kLargest);
  writer.send(message_of(frame, 8));
  writer.say_goodbye();
  reader.read();
  EXPECT_FALSE(writer.has_said_goodbye() || reader.has_heard_goodbye());
  drain();
  EXPECT_TRUE(writer.has_said_goodbye() && reader.has_heard_goodbye());
  EXPECT_TRUE(collector.frames == std::vector(1, frame));
}

ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

// No descriptor can be made while it lives.
class NoDescriptors {
 public:
  NoDescriptors() {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit none{0, before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
  }
  ~NoDescriptors() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

class TcpBtls : public Sockets {
 protected:
  struct Rank {
    Rank(const JobShape& job, const TcpSetup& setup)
        : btl(open_tcp({.receiver = collector,
                        .process = process,
                        .watch_unmaps = nullptr,
                        .job = job,
                        .device = "lo",
                        .tcp = setup})) {}

    Endpoint& to(const Rank& other) const { return btl->endpoint(other.process, other.address); }
    bool would_wake(int milliseconds) const {
      pollfd source{btl->wake_descriptor(), POLLIN, 0};
      return poll(&source, 1, milliseconds) == 1;
    }

    Collector collector;
    uint64_t process = random_word();
    std::unique_ptr<NetworkBtl> btl;
    ByteVector address{btl->address().begin(), btl->address().end()};
  };

  Rank& add_rank(const JobShape& job = {}, const TcpSetup& setup = {}) { return ranks.emplace_back(job, setup); }
  void poll_all() {
    for (const Rank& rank : ranks) {
      if (!rank.btl) continue;
      rank.btl->keep_time(Clock::now());
      rank.btl->poll();
    }
  }
  template <class Done>
  void run_until(Done done) {
    while (!done()) poll_all();
  }
  void send_word(const Rank& from, const Rank& to) { from.to(to).send(message_of(word, word.size())); }
  void pass_word(const Rank& from, const Rank& to) {
    const size_t before = to.collector.frames.size();
    send_word(from, to);
    run_until([&] { return to.collector.frames.size() > before; });
  }
  std::string await_failure(const Endpoint& endpoint) {
    run_until([&] { return !endpoint.failure().empty(); });
    return endpoint.failure();
  }
  File call_host(Bytes words) const {
    File caller = start_connecting(contact.addresses[0], contact.port);
    pollfd connected{caller.descriptor(), POLLOUT, 0};
    poll(&connected, 1, -1);
    EXPECT_EQ(write(caller.descriptor(), words.data(), words.size()), std::ssize(words));
    return caller;
  }
  void expect_hang_up(const File& caller) {
    char answer = 0;
    ssize_t bytes = -1;
    run_until([&] { return (bytes = recv(caller.descriptor(), &answer, 1, 0)) >= 0 || errno != EAGAIN; });
    EXPECT_LE(bytes, 0);
  }

  ByteVector word = dice.bytes(8);
  ByteVector long_frame = ByteVector(kLimits.largest);
  std::list<Rank> ranks;
  Rank& host = add_rank();
  Rank& guest = add_rank();
  Contact contact = Contact::parse(host.address);
};

TEST_F(TcpBtls, CallsThatCrossLeaveOneConnection) {
  const ptrdiff_t before = open_descriptors();
  for (int i = 0; i < 100; ++i) {
    send_word(host, guest);
    send_word(guest, host);
    poll_all();
  }
  run_until([&] { return host.collector.frames.size() + guest.collector.frames.size() == 200; });
  run_until([&] { return open_descriptors() == before + 2; });
  pass_word(host, guest);
  pass_word(guest, host);
  EXPECT_EQ(host.to(guest).failure() + guest.to(host).failure(), "");
}

TEST_F(TcpBtls, ACallerWithoutTheWholeTokenGetsNoAnswerAndDeliversNothing) {
  struct Call {
    Greeting greeting;
    std::array<uint32_t, 4> frame{8, 0, 1, 2};
  };
  const Call right{{contact.secrets.token, {1, 1}}};
  for (const size_t half : {0, 1}) {
    Call wrong = right;
    wrong.greeting.token[half] ^= 1;
    expect_hang_up(call_host(std::as_bytes(std::span(&wrong, 1))));
  }
  EXPECT_TRUE(host.collector.frames.empty());
  const File member = call_host(std::as_bytes(std::span(&right, 1)));
  run_until([&] { return host.collector.frames.size() == 1; });
}

TEST_F(TcpBtls, StrangersKeepNobodyOutAndTakeFewDescriptors) {
  constexpr int kStrangers = 50;
  const ptrdiff_t before = open_descriptors();
  std::vector<File> strangers(kStrangers);
  for (File& stranger : strangers) stranger = call_host(word);
  pass_word(guest, host);
  EXPECT_LE(open_descriptors(), before + kStrangers + 4);
  for (const File& stranger : strangers) expect_hang_up(stranger);
}

TEST_F(TcpBtls, AnotherProgramAtTheAddressGetsNoFrame) {
  ++contact.secrets.answer;
  host.address = contact.bytes();
  send_word(guest, host);
  EXPECT_EQ(await_failure(guest.to(host)), "TCP reports: another program answers at 127.0.0.1");
  EXPECT_TRUE(host.collector.frames.empty());
  EXPECT_EQ(unsent.messages, 0U);
}

TEST_F(TcpBtls, AClosedPortIsALostPeer) {
  host.btl.reset();
  send_word(guest, host);
  EXPECT_EQ(await_failure(guest.to(host)), "TCP reports: Connection refused at 127.0.0.1");
}

TEST_F(TcpBtls, TheLastFramesOfAPeerThatIsGoneAreDelivered) {
  pass_word(guest, host);
  send_word(guest, host);
  guest.btl.reset();
  for (int i = 0; i < 3; ++i) send_word(host, guest);
  EXPECT_TRUE(await_failure(host.to(guest)).starts_with("TCP reports"));
  EXPECT_EQ(host.collector.frames.size(), 2U);
}

TEST_F(TcpBtls, AbandoningDropsAllMessagesAndTellsThePeer) {
  const Rank& unconnected = add_rank();
  pass_word(guest, host);
  for (const Rank* peer : {&std::as_const(host), &unconnected}) {
    Endpoint& endpoint = guest.to(*peer);
    while (unsent.borrowing < 2) endpoint.send(message_of(long_frame, 8));
    endpoint.abandon("given up");
    endpoint.send(message_of(long_frame, 8));
    EXPECT_EQ(unsent.messages + unsent.borrowing, 0U);
    EXPECT_EQ(endpoint.failure(), "given up");
    send_word(*peer, guest);
    EXPECT_TRUE(await_failure(peer->to(guest)).starts_with("TCP reports"));
  }
  EXPECT_TRUE(guest.collector.frames.empty());
}

TEST_F(TcpBtls, FewConnectionsServeManyPeersAndLoseNothing) {
  constexpr size_t kRanks = 16;
  constexpr size_t kFrames = 3000;
  std::vector<Rank*> crowd(kRanks);
  for (Rank*& rank : crowd) rank = &add_rank({.size = INT32_MAX});  // Which leaves each four connections.
  const ptrdiff_t before = open_descriptors();
  std::vector<ByteVector> sent;
  std::vector<ByteVector> received;
  for (size_t i = 0; i < kFrames; ++i) {
    const size_t from = dice.between(0, kRanks - 1);
    const Rank& to = *crowd[(from + dice.between(1, kRanks - 1)) % kRanks];
    crowd[from]->to(to).send(message_of(sent.emplace_back(dice.bytes(dice.one_in(100) ? kLargest : 16)), 8));
    if (dice.one_in(4)) poll_all();
  }
  run_until([&] {
    for (Rank* rank : crowd) std::ranges::move(std::exchange(rank->collector.frames, {}), std::back_inserter(received));
    return received.size() == kFrames;
  });
  run_until([&] { return open_descriptors() - before <= static_cast<ptrdiff_t>(5 * kRanks); });
  std::ranges::sort(sent);
  std::ranges::sort(received);
  EXPECT_TRUE(received == sent);
  for (const Rank* rank : crowd) {
    for (const Rank* peer : crowd) EXPECT_EQ(rank->to(*peer).failure(), "");
  }
}

class StarvedTcpBtls : public TcpBtls {
#ifdef __SANITIZE_ADDRESS__
  void SetUp() override { GTEST_SKIP() << "the sanitizers need descriptors for their own checks"; }
#endif
};

TEST_F(StarvedTcpBtls, ALackOfDescriptorsOnlyDelays) {
  std::optional<NoDescriptors> none(std::in_place);
  send_word(guest, host);
  none.reset();
  while (!host.would_wake(0)) guest.btl->poll();
  none.emplace();
  host.btl->poll();
  none.reset();
  EXPECT_TRUE(host.collector.frames.empty());
  run_until([&] { return host.collector.frames.size() == 1; });
}

TEST_F(StarvedTcpBtls, APeerThatCannotBeCalledIsLostAfterTheTimeout) {
  const Rank& impatient = add_rank({}, {.timeout_seconds = 1});
  const NoDescriptors none;
  send_word(impatient, host);
  EXPECT_EQ(await_failure(impatient.to(host)),
            "TCP has not reached it for 1 s (osc_farside_timeout_seconds): cannot create a socket: Too many open files "
            "at 127.0.0.1");
}

TEST_F(TcpBtls, AFrameWakesASleeperAlsoAfterALongExchange) {
  for (int i = 0; i < 20; ++i) pass_word(guest, host);
  send_word(guest, host);
  ASSERT_EQ(host.btl->prepare_to_sleep(), Btl::Rest::until_woken);
  EXPECT_TRUE(host.would_wake(10'000));
}

TEST_F(TcpBtls, KeepsToARangeOfPorts) {
  const TcpSetup range{.first_port = contact.port, .last_port = contact.port};
  EXPECT_THROW(add_rank({}, range), Error);
  host.btl.reset();
  EXPECT_EQ(Contact::parse(add_rank({}, range).address).port, contact.port);
}

TEST(TcpSocket, KeepsTheSystemsCongestionControlUnlessItPaces) {
  const auto control_of = [](const File& socket) {
    std::array<char, 17> name{};
    socklen_t length = name.size() - 1;
    EXPECT_EQ(getsockopt(socket.descriptor(), IPPROTO_TCP, TCP_CONGESTION, name.data(), &length), 0);
    return std::string(name.data());
  };
  const std::string usual = control_of(File(socket(AF_INET, SOCK_STREAM, 0), "create a socket"));
  const Interface loopback{.name = "lo", .subnet = {*IpAddress::parse("127.0.0.1"), 8}};
  const Listener listener = listen_on({&loopback, 1}, {});
  const File caller = start_connecting(loopback.subnet.address, listener.port);
  for (const File* made : {&listener.socket, &caller})
    EXPECT_EQ(control_of(*made), usual.starts_with("bbr") ? "reno" : usual);
}

}  // namespace
}  // namespace farside::test
