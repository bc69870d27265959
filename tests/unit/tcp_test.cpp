// Frames over a socket pair, and lanes over loopback.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include "btl/tcp/lanes.hpp"
#include "dice.hpp"

namespace farside::test {
namespace {

constexpr size_t kLargest = 200 * kKiB;

// Keeps each frame, and has a place for payloads while `places` is set.
struct Collector final : Receiver, TcpLane::Owner {
  void receive(Frame frame) noexcept override {
    ByteVector& whole = frames.emplace_back(frame.head.begin(), frame.head.end());
    whole.insert(whole.end(), frame.tail.begin(), frame.tail.end());
    placed += frame.tail.data() == place.data() ? 1 : 0;
  }
  std::byte* place_for(Bytes, size_t) noexcept override { return places ? place.data() : nullptr; }
  void on_lane_open() override { ++opened; }
  void on_lane_failure(const std::string& reason) override { failure = reason; }

  std::vector<ByteVector> frames;
  ByteVector place = ByteVector(kLargest);
  bool places = false;
  int placed = 0;
  int opened = 0;
  std::string failure;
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
  FrameSocket writer{ends[0].descriptor(), collector, kLargest};
  FrameSocket reader{ends[1].descriptor(), collector, kLargest};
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
  EXPECT_TRUE(writer.failure().starts_with("TCP reports: ")) << writer.failure();
  EXPECT_EQ(unsent.messages, 0U);
}

class Lanes : public Sockets {
 protected:
  struct Side {
    Collector collector;
    TcpLanes lanes{collector};
    TcpLane& lane = *lanes.add(collector);

    bool would_wake(int milliseconds) const {
      pollfd source{lanes.wake_descriptor(), POLLIN, 0};
      return poll(&source, 1, milliseconds) == 1;
    }
  };

  template <class Done>
  void run_until(Done done) {
    while (!done()) {
      host.lanes.poll();
      guest.lanes.poll();
    }
  }
  void open() {
    guest.lane.connect(offer);
    run_until([&] { return host.lane.is_open() && guest.lane.is_open(); });
  }
  void send_to_host() {
    const size_t before = host.collector.frames.size();
    guest.lane.send(message_of(word, word.size()));
    run_until([&] { return host.collector.frames.size() > before; });
  }
  File call() const {
    File caller(socket(offer.address.any.sa_family, SOCK_STREAM, 0), "make a socket");
    EXPECT_EQ(connect(caller.descriptor(), &offer.address.any, sizeof offer.address), 0);
    return caller;
  }
  void await_hang_up(const File& caller) {
    char answer = 0;
    ssize_t bytes = -1;
    run_until([&] { return (bytes = recv(caller.descriptor(), &answer, 1, MSG_DONTWAIT)) >= 0; });
    EXPECT_EQ(bytes, 0);
  }

  ByteVector word = dice.bytes(8);
  Side host;
  Side guest;
  LaneOffer offer = host.lane.listen("lo");
};

TEST_F(Lanes, CarryFramesAndCloseThePort) {
  open();
  send_to_host();
  EXPECT_TRUE(host.collector.frames == std::vector(1, word));
  EXPECT_EQ(host.collector.opened + guest.collector.opened, 2);
  EXPECT_FALSE(host.lane.is_listening());
}

TEST_F(Lanes, StrangersGetNoAnswerAndKeepNobodyOut) {
  const File wrong = call();
  ASSERT_EQ(write(wrong.descriptor(), word.data(), word.size()), std::ssize(word));
  await_hang_up(wrong);
  const File silent = call();
  host.lanes.poll();
  EXPECT_FALSE(host.lane.is_open());
  open();
  await_hang_up(silent);
}

TEST_F(Lanes, StayShutWithoutAFailureIfTheOtherSideIsAnother) {
  ++offer.answer;
  guest.lane.connect(offer);
  run_until([&] { return !host.collector.failure.empty(); });
  EXPECT_FALSE(guest.lane.is_open());
  EXPECT_EQ(guest.collector.failure, "");
}

TEST_F(Lanes, StayShutWithoutAFailureIfThePortIsClosed) {
  host.lane.stop_sending();
  if (!attempt([&] { guest.lane.connect(offer); })) {
    ASSERT_TRUE(guest.would_wake(10'000));
    guest.lanes.poll();
  }
  EXPECT_FALSE(guest.lane.is_open() || guest.would_wake(0));
  EXPECT_EQ(guest.collector.failure, "");
}

TEST_F(Lanes, DeliverTheLastFramesOfAPeerThatIsGoneAndThenReportIt) {
  {
    Side leaver;
    leaver.lane.connect(offer);
    run_until([&] { return leaver.lanes.poll() == 0 && leaver.lane.is_open(); });
    leaver.lane.send(message_of(word, word.size()));
  }
  host.lane.stop_sending();
  run_until([&] { return !host.collector.failure.empty(); });
  EXPECT_EQ(host.collector.failure, "TCP reports that it has closed the connection");
  EXPECT_EQ(host.collector.frames.size(), 1U);
  EXPECT_FALSE(host.would_wake(0));
}

TEST_F(Lanes, AFavouriteWakesASleeperOnceItIsForgotten) {
  open();
  while (!host.lanes.has_favourite()) send_to_host();
  send_to_host();
  guest.lane.send(message_of(word, word.size()));
  EXPECT_FALSE(host.would_wake(20));
  host.lanes.forget_favourite();
  EXPECT_TRUE(host.would_wake(10'000));
}

}  // namespace
}  // namespace farside::test
