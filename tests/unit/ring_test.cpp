// The shared-memory ring against a plain queue.
#include <gtest/gtest.h>

#include <deque>

#include "btl/shm/ring.hpp"
#include "dice.hpp"

namespace farside::test {
namespace {

constexpr size_t kRingBytes = 16 * kKiB;

// Makes frames in which each word that lies where a slot can start passes for that slot's word on the next lap.
class ImitatingWriter : public RingWriter {
 public:
  using RingWriter::RingWriter;

  ByteVector next_frame(Dice& dice) const {
    ByteVector frame = dice.bytes(dice.between(1, dice.one_in(8) ? kRingBytes / 4 - kWord : 300));
    const uint64_t start = position_ + (slot_size(frame.size()) > bytes_to_end() ? bytes_to_end() : 0);
    for (size_t line = kCacheLine; line <= frame.size(); line += kCacheLine) {
      const uint64_t imitation = stamp(start + line + kRingBytes) | 8;
      std::memcpy(&frame[line - kWord], &imitation, kWord);
    }
    return frame;
  }
  uint64_t laps() const { return position_ / kRingBytes; }
};

class Rings : public testing::Test {
 protected:
  alignas(kCacheLine) std::array<std::byte, kRingBytes> slots{};
  Ring::Progress progress{0};
  ImitatingWriter writer{progress, slots};
  RingReader reader{progress, slots};
};

TEST_F(Rings, DeliverExactlyWhatWasWrittenOverManyLaps) {
  Dice dice(1);
  std::deque<ByteVector> queued;
  int refusals = 0;
  while (writer.laps() < 500) {
    for (uint64_t writes = dice.between(0, 40); writes > 0; --writes) {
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
  ASSERT_TRUE(writer.try_write(frame, {}));
  EXPECT_EQ(writer.look_at_reader(), RingWriter::Reader::stalled);
  ASSERT_TRUE(reader.try_read([&](Bytes) { EXPECT_EQ(writer.look_at_reader(), RingWriter::Reader::working); }));
  EXPECT_EQ(writer.look_at_reader(), RingWriter::Reader::caught_up);
}

}  // namespace
}  // namespace farside::test
