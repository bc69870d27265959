#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "tests/rdma/peer_process.hpp"

namespace {

// Root is otherwise exempt from RLIMIT_MEMLOCK. It comes first, since an open device refuses changed credentials.
void drop_right_to_lock_memory() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  if (syscall(SYS_capget, &header, capabilities.data()) != 0) return;
  capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
  syscall(SYS_capset, &header, capabilities.data());
}

}  // namespace

int main(int argc, char** argv) {
  drop_right_to_lock_memory();
  if (argc == 2 && argv[1] == farside::test::PeerProcess::kOption) return farside::test::PeerProcess::serve();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
