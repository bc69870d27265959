// The shared-memory ring against a plain queue.
#include <gtest/gtest.h>

#include <deque>

#include "btl/shm/ring.hpp"
#include "dice.hpp"

namespace farside::test {
namespace {

constexpr size_t kRingBytes = 16 * kKiB;
constexpr size_t kLargest = kRingBytes / 4 - sizeof(uint64_t);
// A few laps before the stamps repeat.
constexpr uint64_t kStart = (uint64_t{1} << 37) - 9 * kRingBytes;

// Makes frames in which each word that lies where a slot can start passes for that slot's word on the next lap.
class ImitatingWriter : public RingWriter {
 public:
  using RingWriter::RingWriter;

  ByteVector next_frame(Dice& dice) const {
    ByteVector frame = dice.bytes(dice.between(1, dice.one_in(8) ? kLargest : 300));
    uint64_t start = state_->written;
    if (start % kRingBytes + slot_size(frame.size()) > kRingBytes) start = round_up(start, kRingBytes);
    for (size_t line = kCacheLine; line <= frame.size(); line += kCacheLine) {
      const uint64_t imitation = stamp(start + line + kRingBytes) | 8;
      std::memcpy(&frame[line - kWord], &imitation, kWord);
    }
    return frame;
  }
};

class Rings : public testing::Test {
 protected:
  alignas(kCacheLine) std::array<std::byte, kRingBytes> slots{};
  Ring::State state{.progress = 2 * kStart, .writing = {}, .written = kStart};
  std::array<ImitatingWriter, 2> writers{{{state, slots, kLargest}, {state, slots, kLargest}}};
  RingReader reader{state, slots};
};

TEST_F(Rings, DeliverExactlyWhatWasWrittenOverManyLaps) {
  Dice dice(1);
  std::deque<ByteVector> queued;
  int refusals = 0;
  while (state.written < kStart + 500 * kRingBytes) {
    for (uint64_t writes = dice.between(0, 40); writes > 0; --writes) {
      ImitatingWriter& writer = writers[dice.between(0, 1)];
      const ByteVector frame = writer.next_frame(dice);
      const size_t head = dice.between(1, frame.size());
      if (writer.try_write(Bytes(frame).first(head), Bytes(frame).subspan(head))) {
        queued.push_back(frame);
      } else {
        ASSERT_FALSE(queued.empty()) << "an empty ring refused a frame";
        ++refusals;
      }
    }
    for (uint64_t reads = dice.between(0, 50); reads > 0; --reads) {
      ByteVector delivered;
      ASSERT_EQ(reader.try_read([&](Bytes frame) { delivered.assign(frame.begin(), frame.end()); }), !queued.empty());
      if (queued.empty()) break;
      ASSERT_EQ(delivered, queued.front());
      queued.pop_front();
    }
  }
  EXPECT_GT(refusals, 0) << "the ring never filled";
}

TEST_F(Rings, WriterSeesWhatTheReaderDoes) {
  const ByteVector frame(8);
  for (RingWriter& writer : writers) ASSERT_TRUE(writer.try_write(frame, {}));
  EXPECT_FALSE(writers[0].reader_is_working());
  EXPECT_FALSE(writers[0].is_all_read());
  ASSERT_TRUE(reader.try_read([&](Bytes) { EXPECT_TRUE(writers[0].reader_is_working()); }));
  for (RingWriter& writer : writers) EXPECT_TRUE(writer.reader_is_working());
  EXPECT_TRUE(writers[0].is_all_read());
  EXPECT_FALSE(writers[1].is_all_read());
}

TEST_F(Rings, OutliveAWriterThatDiesAfterStampingItsFrame) {
  ASSERT_TRUE(writers[0].try_write(ByteVector(100), {}));
  state.written = kStart;
  const std::array<uint32_t, 2> held_by_another{1, kOwnHolder == 1 ? 2U : 1U};
  static_assert(sizeof state.writing == sizeof held_by_another);
  std::memcpy(static_cast<void*>(&state.writing), held_by_another.data(), sizeof held_by_another);
  reader.outlive_dead_writer();
  EXPECT_FALSE(writers[1].try_write(ByteVector(8), {})) << "the holder still lives";

  const auto usual = has_holder_ended.exchange([](uint32_t) { return true; });
  reader.outlive_dead_writer();
  has_holder_ended = usual;
  ASSERT_TRUE(writers[1].try_write(ByteVector(8), {}));
  for (const size_t size : {100, 8}) ASSERT_TRUE(reader.try_read([&](Bytes frame) { EXPECT_EQ(frame.size(), size); }));
}

}  // namespace
}  // namespace farside::test
