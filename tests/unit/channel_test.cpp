// An origin and a target back to back, over a btl that delays and reorders frames.
#include <gtest/gtest.h>

#include <list>

#include "dice.hpp"
#include "fake_rank.hpp"
#include "osc/message/direct.hpp"

namespace farside::test {
namespace {

constexpr FrameLimits kLimits{.largest = 63 * kKiB, .batch = 32 * kKiB};
constexpr size_t kGuard = 64;

Layout strided(uint64_t count, uint64_t length, int64_t stride) { return {Shape::run(0, length), count, stride}; }

struct Pair {
  explicit Pair(size_t window_size, bool dynamic = false, FrameLimits limits = kLimits, uint64_t seed = 1)
      : dice(seed),
        memory(dice.bytes(window_size + 2 * kGuard)),
        window{RemoteAddress::of(&memory[kGuard]), window_size},
        origin(origin_state, {}, limits),
        target(target_state, dynamic ? std::nullopt : std::optional(window), limits) {
    if (dynamic) target.exposure.regions.attach(window);
  }

  void deliver_any(FakeRank& from, FakeRank& to) {
    std::vector<MessagePtr>& in_flight = from.endpoint.in_flight;
    if (in_flight.empty()) return;
    std::swap(in_flight[dice.between(0, in_flight.size() - 1)], in_flight.back());
    const MessagePtr message = std::move(in_flight.back());
    in_flight.pop_back();
    // A copy, as on a wire: the payload may be window memory that the frame goes on to change.
    const ByteVector payload(message->payload().begin(), message->payload().end());
    FrameReader reader({message->head(), payload});
    const FrameHeader header = *reader.read<FrameHeader>();
    Frame body = reader.rest();
    std::byte* place =
        payload.empty() || dice.one_in(2) ? nullptr : to.channel.place_for(header, body.head, payload.size());
    if (place) {
      body.tail = {place, std::copy(payload.begin(), payload.end(), place)};
      ++placed;
    }
    to.channel.receive(header, body);
  }

  bool is_quiet() const { return origin.endpoint.in_flight.empty() && target.endpoint.in_flight.empty(); }
  void step() {
    dice.one_in(2) ? deliver_any(origin, target) : deliver_any(target, origin);
    target.work_on_agenda();
  }
  template <class Done>
  void run_until(Done done) {
    while (!done()) {
      if (is_quiet()) origin.work_on_agenda();
      if (is_quiet()) throw std::logic_error("nothing is in flight, so the wait would never end");
      step();
    }
  }

  Outbox& outbox() { return origin.channel.outbox(); }
  Outbox& outbox_with_room() {
    run_until([&] { return outbox().has_room(); });
    return outbox();
  }
  void submit(Action action, int64_t offset, const Layout& layout, std::byte* data, std::byte* result = nullptr) {
    outbox_with_room().submit(make_operation(action, layout, data, result), window.start + offset, kDefaultGranularity,
                              target.exposure.dynamic ? Outbox::Probe::yes : Outbox::Probe::no);
  }
  void signal(Action action, LockMode mode = LockMode::exclusive) {
    outbox_with_room().signal(action, static_cast<uint32_t>(mode), RemoteAddress::of(&target_state).value());
  }
  void flush() {
    const uint64_t mark = outbox_with_room().flush();
    run_until([&] { return outbox().has_reached(mark); });
  }
  bool window_holds(size_t offset, const ByteVector& data) const {
    return std::memcmp(&memory[kGuard + offset], data.data(), data.size()) == 0;
  }

  StateRegion origin_state;
  StateRegion target_state;
  int placed = 0;
  Dice dice;
  ByteVector memory;
  AddressRange window;
  FakeRank origin;
  FakeRank target;
};

// Applies an operation to one word of the model, and returns what was there.
uint64_t apply(Action action, std::byte* place, const std::byte* operand) {
  uint64_t before = 0;
  uint64_t value = 0;
  std::memcpy(&before, place, sizeof before);
  std::memcpy(&value, operand, sizeof value);
  if (is_atomic(action)) value += before;
  if (action != Action::get) std::memcpy(place, &value, sizeof value);
  return before;
}

// The operations of one epoch touch separate slices, as MPI demands.
void check_random_epoch(Pair& pair, size_t slices) {
  constexpr std::array kActions{Action::put, Action::get, Action::accumulate, Action::fetch_accumulate};
  struct Buffers {
    ByteVector data, result, expected;
  };
  Dice& dice = pair.dice;
  const size_t slice = pair.window.size / slices;
  ByteVector model = pair.memory;
  std::list<Buffers> operations;
  pair.signal(Action::lock);
  for (size_t start = 0; start < pair.window.size; start += slice) {
    const Action action = kActions[dice.between(0, kActions.size() - 1)];
    const uint64_t length = 8 * dice.between(1, std::min(slice / 16, uint64_t{1} << dice.between(0, 14)));
    const uint64_t stride = length + dice.between(0, 1) * 8;
    const uint64_t count = dice.one_in(2) ? 1 : dice.between(1, slice / stride);
    const ByteVector blank(count * length);
    Buffers& buffers = operations.emplace_back(Buffers{dice.bytes(blank.size()), blank, blank});
    for (size_t at = 0; at < blank.size(); at += 8) {
      const uint64_t before =
          apply(action, &model[kGuard + start + at / length * stride + at % length], &buffers.data[at]);
      if (fetches(action)) std::memcpy(&buffers.expected[at], &before, sizeof before);
    }
    pair.submit(action, static_cast<int64_t>(start), strided(count, length, static_cast<int64_t>(stride)),
                buffers.data.data(), buffers.result.data());
    if (dice.one_in(3)) pair.step();
  }
  pair.signal(Action::unlock);
  pair.flush();
  ASSERT_FALSE(pair.outbox().take_refusal());
  ASSERT_TRUE(pair.memory == model);
  for (const Buffers& buffers : operations) ASSERT_TRUE(buffers.result == buffers.expected);
}

TEST(Channels, RandomEpochsMatchAModel) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Pair pair(kMiB, seed % 2 == 1, seed % 3 == 0 ? FrameLimits{8 * kKiB, kKiB} : kLimits, seed);
    for (const size_t slices : {2, 8, 64, 1024}) ASSERT_NO_FATAL_FAILURE(check_random_epoch(pair, slices));
  }
}

TEST(Channels, LongRunsCanBeReceivedInPlace) {
  for (const Action action : {Action::put, Action::get}) {
    Pair pair(kMiB);
    ByteVector data = pair.dice.bytes(kMiB);
    for (int64_t at = 0; at < std::ssize(data); at += 32 * kKiB) {
      pair.submit(action, at, Layout(32 * kKiB), &data[at], &data[at]);
      pair.flush();
    }
    EXPECT_GT(pair.placed, 0);
    EXPECT_TRUE(pair.window_holds(0, data));
  }
}

TEST(Channels, OnlyAPutThatWouldRunNowHasAPlace) {
  Pair pair(64, true);
  const auto place_for = [&](FrameHeader header, Command command) {
    return pair.target.channel.place_for(header, std::as_bytes(std::span(&command, 1)), 64);
  };
  const FrameHeader next{0, 0, 0, 0, 0, FrameKind::request};
  const Command put{.action = Action::put, .length = 64, .address = pair.window.start.value()};
  EXPECT_EQ(place_for(next, put), pair.window.start.own_pointer());
  EXPECT_FALSE(place_for({0, 0, 0, 0, 1, FrameKind::request}, put));
  EXPECT_FALSE(place_for({0, 0, 1, 0, 0, FrameKind::request}, put));
  EXPECT_FALSE(place_for(next, {.action = Action::accumulate, .length = 64, .address = put.address}));
  EXPECT_FALSE(place_for(next, {.action = Action::put, .length = 8, .address = put.address}));
  EXPECT_FALSE(place_for(next, {.action = Action::put, .length = 64, .address = put.address + 1}));
  pair.target.exposure.regions.detach(pair.window.start);
  EXPECT_FALSE(place_for(next, put));

  pair.target.exposure.regions.attach(pair.window);
  ASSERT_NE(pair.target_state.lock.try_acquire(LockMode::exclusive), Hold::none);
  pair.signal(Action::lock);
  pair.outbox().ship();
  pair.deliver_any(pair.origin, pair.target);
  EXPECT_FALSE(place_for({0, 0, 0, 0, 1, FrameKind::request}, put));
}

TEST(Channels, SequenceNumbersWrap) {
  Pair pair(8);
  for (uint32_t frame = 0; frame < kSequenceMask; ++frame)
    pair.target.channel.receive(make_header(FrameKind::refusal, frame), {});
  const auto put = [&](uint32_t sequence, uint64_t value) {
    pair.target.channel.receive(make_header(FrameKind::request, sequence),
                                {concatenate(make_command(Action::put, pair.window.start.value(), 8), value), {}});
  };
  put(0, 2);
  put(kSequenceMask, 1);
  EXPECT_TRUE(pair.window_holds(0, concatenate(uint64_t{2})));
}

TEST(Channels, ALostTargetFailsEachRequestOnceItsBufferIsFree) {
  Pair pair(4 * kFlowWindow);
  ByteVector data(pair.window.size);
  Operation put = make_operation(Action::put, Layout(data.size()), data.data(), nullptr);
  put.request = reinterpret_cast<Request*>(&put);
  ASSERT_TRUE(pair.outbox().submit(put, pair.window.start, kDefaultGranularity, Outbox::Probe::no));
  ASSERT_TRUE(pair.outbox().is_in_transfer());
  EXPECT_FALSE(pair.outbox().give_up());
  EXPECT_TRUE(pair.origin.agenda.finished.empty());

  pair.origin.endpoint.in_flight.clear();
  EXPECT_TRUE(pair.outbox().give_up());
  ASSERT_EQ(pair.origin.agenda.finished.size(), 1);
  EXPECT_TRUE(pair.origin.agenda.finished.front().lost);
}

TEST(Channels, LockPutGetUnlockIsOneRoundTrip) {
  for (const bool dynamic : {false, true}) {
    Pair pair(64, dynamic);
    ByteVector data = pair.dice.bytes(8);
    ByteVector result(8);
    pair.signal(Action::lock);
    pair.submit(Action::put, 0, Layout(8), data.data());
    pair.submit(Action::get, 8, Layout(8), nullptr, result.data());
    pair.signal(Action::unlock);
    pair.flush();
    EXPECT_EQ(pair.origin.endpoint.frames, 1);
    EXPECT_EQ(pair.target.endpoint.frames, 1);
    EXPECT_TRUE(pair.window_holds(0, data) && pair.window_holds(8, result));
    EXPECT_NE(pair.target_state.lock.try_acquire(LockMode::exclusive), Hold::none);
  }
}

TEST(Channels, HundredSmallGetsAreOneRoundTrip) {
  Pair pair(800);
  ByteVector results(800);
  for (int64_t at = 0; at < 800; at += 8) pair.submit(Action::get, at, Layout(8), nullptr, &results[at]);
  pair.flush();
  EXPECT_EQ(pair.origin.endpoint.frames, 1);
  EXPECT_EQ(pair.target.endpoint.frames, 1);
  EXPECT_TRUE(pair.window_holds(0, results));
}

TEST(Channels, CommandsWaitBehindAHeldLock) {
  Pair pair(8);
  ByteVector data = pair.dice.bytes(8);
  ASSERT_NE(pair.target_state.lock.try_acquire(LockMode::shared), Hold::none);
  pair.signal(Action::lock);
  pair.submit(Action::put, 0, Layout(8), data.data());
  const uint64_t mark = pair.outbox().flush();
  pair.run_until([&] { return pair.is_quiet(); });
  EXPECT_FALSE(pair.window_holds(0, data) || pair.outbox().has_reached(mark));
  pair.target_state.lock.release(Hold::shared);
  pair.step();
  pair.flush();
  EXPECT_TRUE(pair.window_holds(0, data));
}

TEST(Channels, DerivedTypeIsAFewCommands) {
  constexpr uint64_t kBlocks = 2000;
  Pair pair(kBlocks * 24);
  ByteVector data = pair.dice.bytes(kBlocks * 8);
  pair.submit(Action::put, 0, strided(kBlocks, 8, 24), data.data());
  pair.flush();
  const FakeEndpoint& sent = pair.origin.endpoint;
  EXPECT_LE(sent.copied_bytes + sent.borrowed_bytes - data.size(),
            sizeof(FrameHeader) + 3 * (sizeof(Command) + sizeof(Repeat)));
  EXPECT_TRUE(pair.window_holds((kBlocks - 1) * 24, {data.end() - 8, data.end()}));
}

TEST(Channels, LargePayloadsAreBorrowed) {
  Pair pair(kMiB);
  ByteVector data = pair.dice.bytes(kMiB);
  ByteVector result(kMiB);
  pair.submit(Action::put, 0, Layout(kMiB), data.data());
  pair.submit(Action::get, 0, Layout(kMiB), nullptr, result.data());
  pair.flush();
  EXPECT_TRUE(result == data);
  EXPECT_EQ(pair.origin.endpoint.borrowed_bytes, kMiB);
  EXPECT_EQ(pair.target.endpoint.borrowed_bytes, kMiB);
}

TEST(Channels, AnAccumulateIsCutAtWholePacketsOnlyIfItExceedsOneHoldOfTheLock) {
  const auto payloads_of = [](size_t bytes) {
    Pair pair(bytes, false, {.largest = kMiB, .batch = 32 * kKiB});
    ByteVector data(bytes);
    pair.submit(Action::accumulate, 0, Layout(bytes), data.data());
    pair.outbox().ship();
    std::vector<size_t> kibibytes;
    for (const MessagePtr& frame : pair.origin.endpoint.in_flight) kibibytes.push_back(frame->payload().size() / kKiB);
    pair.flush();
    return kibibytes;
  };
  EXPECT_EQ(payloads_of(256 * kKiB), std::vector<size_t>{256});
  EXPECT_EQ(payloads_of(600 * kKiB), (std::vector<size_t>{254, 254, 92}));
}

size_t bytes_in_flight(const FakeRank& rank) {
  size_t bytes = 0;
  for (const MessagePtr& message : rank.endpoint.in_flight) bytes += message->size();
  return bytes;
}

// One command may start just below the limit.
TEST(Channels, BytesInFlightStayWithinTheFlowWindow) {
  Pair pair(4 * size_t{kFlowWindow});
  for (const Action action : {Action::put, Action::get}) {
    ByteVector data = pair.dice.bytes(pair.window.size);
    size_t most = 0;
    pair.submit(action, 0, Layout(data.size()), data.data(), data.data());
    pair.run_until([&] {
      most = std::max(most, bytes_in_flight(pair.origin) + bytes_in_flight(pair.target));
      return pair.outbox().has_room();
    });
    pair.flush();
    EXPECT_TRUE(pair.window_holds(0, data));
    EXPECT_GT(most, kFlowWindow / 4);
    EXPECT_LE(most, kFlowWindow + (action == Action::get ? kLargestFetch : kLimits.largest));
  }
}

TEST(Channels, SmallPutsStopAtTheFlowWindow) {
  Pair pair(8);
  ByteVector data(8);
  for (size_t puts = 0; puts < kFlowWindow / 8 && pair.outbox().has_room(); ++puts) {
    pair.submit(Action::put, 0, Layout(8), data.data());
  }
  EXPECT_FALSE(pair.outbox().has_room());
  EXPECT_LE(bytes_in_flight(pair.origin), kFlowWindow + kLimits.largest);
  pair.flush();
  EXPECT_TRUE(pair.outbox().has_room());
}

TEST(Channels, RefusedOperationTouchesNothingAndLaterOnesStillWork) {
  Pair pair(kMiB, true);
  const ByteVector before = pair.memory;
  for (const Action action : {Action::put, Action::get, Action::fetch_accumulate}) {
    ByteVector data = pair.dice.bytes(kMiB);
    ByteVector refused(kMiB);
    ByteVector fetched(8);
    pair.submit(action, 8, Layout(kMiB), data.data(), refused.data());
    pair.submit(Action::get, 16, Layout(8), nullptr, fetched.data());
    pair.flush();
    const std::optional<Refusal> refusal = pair.outbox().take_refusal();
    EXPECT_TRUE(refusal && refusal->reason == Refusal::Reason::out_of_range);
    EXPECT_TRUE(pair.memory == before && refused == ByteVector(kMiB));
    EXPECT_TRUE(pair.window_holds(16, fetched));
  }
}

void expect_refusals(Pair& pair, Refusal::Reason reason, const std::vector<ByteVector>& requests) {
  const ByteVector before = pair.memory;
  uint16_t sequence = 0;
  for (const ByteVector& request : requests) {
    SCOPED_TRACE(text("request ", sequence));
    pair.target.channel.receive(make_header(FrameKind::request, sequence++), {request, {}});
    pair.run_until([&] { return pair.is_quiet(); });
    const std::optional<Refusal> refusal = pair.outbox().take_refusal();
    EXPECT_TRUE(refusal && refusal->reason == reason);
    EXPECT_EQ(pair.memory, before);
    EXPECT_NE(pair.target_state.lock.try_acquire(LockMode::shared), Hold::none);
  }
}

constexpr uint64_t kWord = 0x0123456789abcdef;

TEST(Channels, CommandsOutsideTheWindowAreRefused) {
  for (const bool dynamic : {false, true}) {
    Pair pair(64, dynamic);
    const uint64_t start = pair.window.start.value();
    const Command repeated = make_command(Action::put, start, 8, Command::kRepeats);
    std::vector<ByteVector> requests{concatenate(repeated, Repeat{2, 0, 57}, kWord, kWord),
                                     concatenate(repeated, Repeat{2, 0, -1}, kWord, kWord),
                                     concatenate(repeated, Repeat{3, 0, INT64_MIN}, kWord, kWord, kWord),
                                     concatenate(repeated, Repeat{1, 2, 0}, Block{0, 4}, Block{61, 4}, kWord),
                                     concatenate(repeated, Repeat{1, 2, 0}, Block{0, 4}, Block{-1, 4}, kWord)};
    for (const uint64_t address :
         {start - 1, start + 57, uint64_t{0}, UINT64_MAX - 3, RemoteAddress::of(&pair.target_state).value()}) {
      requests.push_back(concatenate(make_command(Action::get, address, 8)));
      requests.push_back(concatenate(make_command(Action::compare_swap, address, 8), kWord, kWord));
      for (const Action action :
           {Action::put, Action::accumulate, Action::fetch_accumulate, Action::pull, Action::push})
        requests.push_back(concatenate(make_command(action, address, 8), kWord));
    }
    expect_refusals(pair, Refusal::Reason::out_of_range, requests);
  }
}

TEST(Channels, MalformedCommandsAreRefused) {
  Pair pair(64);
  const uint64_t start = pair.window.start.value();
  const uint64_t state = RemoteAddress::of(&pair.target_state).value();
  const Command repeated = make_command(Action::put, start, 8, Command::kRepeats);
  const auto accumulate = [&](Op op, Element element) {
    Command command = make_command(Action::accumulate, start, 8);
    command.op = op;
    command.element = element;
    return concatenate(command, kWord);
  };
  expect_refusals(pair, Refusal::Reason::malformed,
                  {concatenate(kWord),
                   concatenate(make_command(static_cast<Action>(255), state, 0)),
                   concatenate(make_command(Action::put, start, 9), kWord),
                   concatenate(make_command(Action::put, start, 0)),
                   concatenate(make_command(Action::get, start, kLargestFetch + 1)),
                   concatenate(make_command(Action::accumulate, start, 7), kWord),
                   concatenate(make_command(Action::compare_swap, start, 16), kWord, kWord, kWord, kWord),
                   accumulate(static_cast<Op>(kOps), Element::uint64),
                   accumulate(Op::sum, static_cast<Element>(kElements)),
                   accumulate(Op::band, Element::float64),
                   concatenate(repeated, kWord),
                   concatenate(repeated, Repeat{0, 0, 8}, kWord),
                   concatenate(repeated, Repeat{1, UINT32_MAX, 0}, kWord),
                   concatenate(repeated, Repeat{1, 2, 0}, Block{0, 8}, Block{8, 8}, kWord),
                   concatenate(repeated, Repeat{1, 2, 0}, Block{0, 8}, Block{8, 0}, kWord),
                   concatenate(make_command(Action::lock, start, 1)),
                   concatenate(make_command(Action::lock, state, 4)),
                   concatenate(make_command(Action::unlock, state, 0)),
                   concatenate(make_command(Action::fence_notice, 2, 1)),
                   concatenate(make_command(Action::fence_round, start, 0))});
}

TEST(Channel, ALocalFlushSendsALonePutAndHoldsBackTheRestOfABurst) {
  const Thresholds usual = thresholds;
  const auto frames_after_three_puts = [](uint64_t pause_us) {
    thresholds.messages.pause_us = pause_us;
    Pair pair(64);
    ByteVector data(8);
    for (int i = 0; i < 3; ++i) {
      pair.submit(Action::put, 0, Layout(data.size()), data.data());
      pair.outbox().flush_local();
    }
    return pair.origin.endpoint.in_flight.size();
  };
  EXPECT_EQ(frames_after_three_puts(0), 3);
  EXPECT_EQ(frames_after_three_puts(3'600'000'000), 1);
  thresholds = usual;
}

}  // namespace
}  // namespace farside::test
