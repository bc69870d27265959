// btl/shm, with this process as its own neighbour.
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstring>

#include "btl/shm/shm_btl.hpp"

namespace farside::test {
namespace {

class Shm : public testing::Test, private Receiver {
 protected:
  Shm() { start_session(); }

  void start_session() {
    btl = std::make_unique<ShmBtl>(static_cast<Receiver&>(*this), false);
    while (btl->poll() > 0) continue;
  }
  Ref<ShmEndpoint> meet(const ShmCard& card) {
    EXPECT_TRUE(btl->introduce_to(card));
    btl->take_introductions();
    return btl->endpoint(btl->card());
  }
  static SharedPtr<std::byte> allocate(size_t bytes, Use use) {
    return SharedPtr<std::byte>(SharedHeap::of_process().allocate("test", bytes, 8, use));
  }

  std::unique_ptr<ShmBtl> btl;
  int frames = 0;

 private:
  void receive(Frame) noexcept override { ++frames; }
};

TEST_F(Shm, ACallerNeedsThePassword) {
  ShmCard wrong = btl->card();
  ++wrong.password;
  EXPECT_FALSE(meet(wrong));
  EXPECT_TRUE(meet(btl->card()));
}

TEST_F(Shm, ANeighbourThatOutlastsTheSessionWritesToNothingButTheMailbox) {
  const Ref<ShmEndpoint> survivor = meet(btl->card());
  btl.reset();
  std::vector<SharedPtr<std::byte>> windows;
  for (size_t size = 64; size <= kMiB; size *= 2) windows.push_back(allocate(size, Use::window));

  Mailbox& mailbox = survivor->neighbour().mailbox();
  EXPECT_EQ(mailbox.process, 0);
  const std::vector frame(kKiB, std::byte{1});
  ASSERT_TRUE(RingWriter(mailbox.ring, mailbox.slots, kKiB).try_write(frame, {}));
  for (size_t i = 0, size = 64; i < windows.size(); ++i, size *= 2)
    EXPECT_EQ(std::count(windows[i].get(), windows[i].get() + size, std::byte{0}), size);

  frames = 0;
  start_session();
  EXPECT_EQ(frames, 1);
  EXPECT_EQ(mailbox.process, btl->card().process);
}

// A registration cache hears of the new pages only if the old mapping ends.
TEST_F(Shm, AMappingServesOnlyUntilPagesUnderItAreReplaced) {
  Neighbour& neighbour = meet(btl->card())->neighbour();
  allocate(60 * kMiB, Use::alloc_mem).reset();  // So that the next one leaves most of its chunk free.
  const SharedPtr<std::byte> stays = allocate(20 * kMiB, Use::alloc_mem);
  const AddressRange range{RemoteAddress::of(stays.get()), 8};
  const Ref<Segment> before = neighbour.map(range);
  *stays = std::byte{7};
  EXPECT_EQ(*before->locate(range.start), std::byte{7});
  EXPECT_EQ(neighbour.map(range).get(), before.get());

  const pid_t child = fork();  // Before that, the heap gives back all free pages.
  if (child == 0) _exit(0);
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  const Ref<Segment> after = neighbour.map(range);
  EXPECT_NE(after.get(), before.get());
  EXPECT_TRUE(before->has_one_owner());
  EXPECT_EQ(*after->locate(range.start), std::byte{7});
}

TEST_F(Shm, FreedAndPrivateMemoryIsNotMapped) {
  Neighbour& neighbour = meet(btl->card())->neighbour();
  SharedPtr<std::byte> window = allocate(kMiB, Use::shared_window);
  const AddressRange range{RemoteAddress::of(window.get()), kMiB};
  const Ref<Segment> segment = neighbour.map(range);
  window.reset();
  EXPECT_FALSE(neighbour.map_if_shareable(range));
  EXPECT_TRUE(segment->has_one_owner());
  EXPECT_FALSE(neighbour.map_if_shareable({RemoteAddress::of(&frames), 4}));
}

}  // namespace
}  // namespace farside::test
