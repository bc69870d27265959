#include <gtest/gtest.h>

#include "osc/setup/hints.hpp"
#include "osc/setup/tune.hpp"

namespace farside::test {
namespace {

bool no_locks_after(bool before, const char* value) {
  Hints hints;
  hints.no_locks = before;
  hints.set("no_locks", value);
  return hints.no_locks;
}

TEST(Hints, FlagsTakeAnyUsualSpelling) {
  for (const char* value : {"true", "True", ".TRUE.", " t ", "yes", "on", "1", "2", "enabled"})
    EXPECT_TRUE(no_locks_after(false, value)) << value;
  for (const char* value : {"false", "FALSE", ".false.", "F", "no", "off", "0", "disabled"})
    EXPECT_FALSE(no_locks_after(true, value)) << value;
}

TEST(Thresholds, AListOverridesOnlyThoseThatItNames) {
  const Thresholds set = tuned("shm.long_block=5, rdma.few_calls = 0");
  EXPECT_EQ(set.shm.long_block, 5);
  EXPECT_EQ(set.rdma.few_calls, 0);
  EXPECT_EQ(set.rdma.long_block, Thresholds().rdma.long_block);
  for (const char* bad : {"shm.long=1", "shm.long_block", "shm.long_block=many", "messages.part=1"})
    EXPECT_THROW(tuned(bad), Error) << bad;
}

}  // namespace
}  // namespace farside::test
