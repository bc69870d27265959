#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fstream>

#include "btl/rdma/registration_cache.hpp"
#include "btl/verbs/device.hpp"
#include "tests/rdma/fixture.hpp"

namespace farside::test {
namespace {

constexpr size_t kLarge = 256 * kKiB;

// What the kernel counts against RLIMIT_MEMLOCK.
size_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmPin:") continue;
  size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * kKiB;
}

class LockedMemoryLimit {
 public:
  explicit LockedMemoryLimit(size_t bytes) {
    getrlimit(RLIMIT_MEMLOCK, &before_);
    const rlimit lower{bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_MEMLOCK, &lower), 0);
  }
  LockedMemoryLimit(const LockedMemoryLimit&) = delete;
  LockedMemoryLimit& operator=(const LockedMemoryLimit&) = delete;
  ~LockedMemoryLimit() { setrlimit(RLIMIT_MEMLOCK, &before_); }

 private:
  rlimit before_{};
};

class Mapping {
 public:
  explicit Mapping(const Data& content) : size_(content.size()) { map(content, 0); }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { unmap(); }

  // Other pages at the same address.
  void replace(const Data& content) {
    unmap();
    map(content, MAP_FIXED_NOREPLACE);
  }
  std::span<std::byte> bytes() const { return {static_cast<std::byte*>(start_), size_}; }

 private:
  void map(const Data& content, int flags) {
    start_ = mmap(start_, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (start_ == MAP_FAILED) fail_call(Fault::other, "map memory");
    std::memcpy(start_, content.data(), size_);
  }
  void unmap() {
    report_unmap(start_, size_);
    munmap(start_, size_);
  }

  void* start_ = nullptr;
  size_t size_;
};

class Memory : public VerbsTest {
 protected:
  bool arrives(Target& target, Bytes from, const Data& expected) {
    target.region->write(target.start(), from, tally);
    finish();
    return std::memcmp(target.memory.data(), expected.data(), expected.size()) == 0;
  }
};

TEST_F(Memory, ABtlLocksLittleAndReleasesAll) {
  const size_t before = pinned_bytes();
  Node& node = add_node(0xc);
  connect(node, a());
  EXPECT_GT(pinned_bytes(), before);
  EXPECT_LT(pinned_bytes() - before, 3 * kMiB);
  node.btl.reset();
  EXPECT_EQ(pinned_bytes(), before);
}

TEST_F(Memory, TheCacheKeepsABufferUntilItIsUnmapped) {
  Target target(a(), b(), kLarge);
  const size_t before = pinned_bytes();
  Mapping buffer(pattern(kLarge, 0));
  for (unsigned round = 0; round < 4; ++round) {
    const Data content = pattern(kLarge, round);
    buffer.replace(content);
    // Pushes the report that matters out of the log.
    for (int i = 0; round == 3 && i < 1000; ++i) report_unmap(nullptr, 1);
    EXPECT_TRUE(arrives(target, buffer.bytes(), content));
    EXPECT_TRUE(arrives(target, buffer.bytes(), content));
    EXPECT_EQ(pinned_bytes() - before, kLarge);
  }
  buffer.replace(Data(kLarge));
  poll_until([&] { return pinned_bytes() == before; });
}

TEST_F(Memory, AReadDoesNotUseTheRegistrationOfAWrite) {
  Target target(a(), b(), kLarge);
  const Mapping buffer(pattern(kLarge, 1));
  EXPECT_TRUE(arrives(target, buffer.bytes(), pattern(kLarge, 1)));
  std::memset(target.memory.data(), 0, kLarge);
  target.region->read(target.start(), buffer.bytes(), tally);
  finish();
  EXPECT_EQ(std::memcmp(buffer.bytes().data(), target.memory.data(), kLarge), 0);
}

TEST_F(Memory, TheCacheIsBounded) {
  constexpr size_t kPiece = 64 * kKiB;
  constexpr size_t kMost = rdma::RegistrationCache::kMostEntries;
  verbs::EventChannel channel;
  verbs::Device device(channel);
  rdma::RegistrationCache cache(device, watch_unmaps);
  const Mapping buffer(Data((kMost + 4) * kPiece));
  const size_t before = pinned_bytes();
  for (size_t i = 0; i < kMost + 4; ++i)
    ASSERT_TRUE(cache.find_or_pin(buffer.bytes().subspan(i * kPiece, kPiece), false));
  EXPECT_EQ(pinned_bytes() - before, kMost * kPiece);
}

TEST_F(Memory, NothingIsCachedWithoutUnmapReports) {
  Node& origin = add_node(0xc, [](UnmapListener) { return false; });
  Target target(origin, b(), kLarge);
  const size_t before = pinned_bytes();
  const Data data = pattern(kLarge, 1);
  EXPECT_TRUE(arrives(target, data, data));
  EXPECT_EQ(pinned_bytes(), before);
}

TEST_F(Memory, WritesFromReadOnlyMemory) {
  Target target(a(), b(), kLarge);
  const Data content = pattern(kLarge, 5);
  const Mapping buffer(content);
  ASSERT_EQ(mprotect(buffer.bytes().data(), kLarge, PROT_READ), 0);
  EXPECT_TRUE(arrives(target, buffer.bytes(), content));
  EXPECT_EQ(a().btl->counters().writes, 1);
}

TEST_F(Memory, ALowLimitSendsLargeBuffersThroughTheBounceBuffers) {
  Target target(a(), b(), kMiB + 1);
  connect(a(), b());
  const LockedMemoryLimit limit(pinned_bytes());
  const Data data = pattern(kMiB + 1, 6);
  EXPECT_TRUE(arrives(target, data, data));
  Data fetched(data.size());
  target.region->read(target.start(), fetched, tally);
  finish();
  EXPECT_EQ(std::memcmp(fetched.data(), data.data(), data.size()), 0);
  EXPECT_EQ(a().btl->counters().writes, 33);
  EXPECT_EQ(a().btl->counters().reads, 33);
}

TEST_F(Memory, ALowLimitIsNamed) {
  Data memory(kLarge);
  const LockedMemoryLimit limit(64 * kKiB);
  const std::string advice = "(RLIMIT_MEMLOCK is 64 KiB; raise it with ulimit -l)";
  EXPECT_EQ(error_from([&] {
              a().btl->expose({RemoteAddress::of(memory.data()), kLarge});
            }),
            "verbs cannot register 262144 bytes: Cannot allocate memory " + advice);
  EXPECT_TRUE(contains(error_from([&] { add_node(0xc); }), advice));
  EXPECT_FALSE(a().btl->expose({RemoteAddress(0), 0})->key().empty());
}

TEST_F(Memory, TheCacheMakesRoomForAWindow) {
  Target target(a(), b(), kLarge);
  const Mapping cached(pattern(kLarge, 1));
  const Mapping window((Data(kLarge)));
  EXPECT_TRUE(arrives(target, cached.bytes(), pattern(kLarge, 1)));
  const LockedMemoryLimit limit(pinned_bytes());
  EXPECT_TRUE(a().btl->expose({RemoteAddress::of(window.bytes().data()), kLarge}));
}

TEST_F(Memory, RegisteredMemoryStaysWithTheParentOfAFork) {
  Target target(a(), b(), kLarge);
  const Mapping buffer(pattern(kLarge, 1));
  EXPECT_TRUE(arrives(target, buffer.bytes(), pattern(kLarge, 1)));
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  ASSERT_GT(child, 0);
  std::ranges::fill(target.memory, std::byte{});
  std::ranges::copy(pattern(kLarge, 2), buffer.bytes().begin());
  EXPECT_TRUE(arrives(target, buffer.bytes(), pattern(kLarge, 2)));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

size_t tcp_listeners() {
  size_t count = 0;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream words(table);
    for (std::string word; words >> word;) count += word == "0A" ? 1 : 0;
  }
  return count;
}

// btl/ucx and btl/ofi, opened as `auto` does it.
class Libraries : public Memory, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (!is_in_guest()) GTEST_SKIP() << "needs the device of scripts/rdma-guest, and no other program's ports";
    setenv("UCX_UD_VERBS_ETH_DGID_CHECK", "n", 1);
    setenv("FI_UNIVERSE_SIZE", "16", 1);
    testing::internal::CaptureStdout();
    Memory::SetUp();
  }
  void TearDown() override {
    if (!is_in_guest()) return;
    close_nodes();
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "");  // Where UCX prints.
  }
  std::unique_ptr<NetworkBtl> open(NetworkSetup setup) override {
    setup.watch_unmaps = [](UnmapListener) { return false; };
    setup.device = "rxe0";
    return GetParam() == "ucx" ? open_ucx(setup) : open_ofi(setup);
  }
};

TEST_P(Libraries, OpenNoTcpPortAndSendFromReadOnlyMemory) {
  EXPECT_EQ(tcp_listeners(), 0);
  Target target(a(), b(), kLarge);
  const Data content = pattern(kLarge, 5);
  const Mapping buffer(content);
  ASSERT_EQ(mprotect(buffer.bytes().data(), kLarge, PROT_READ), 0);
  EXPECT_TRUE(arrives(target, buffer.bytes(), content));
  a().send(a().to(b()), Data(8), buffer.bytes().first(30 * kKiB));
  poll_until([&] { return !b().frames.empty(); });
  EXPECT_TRUE(std::equal(b().frames[0].begin() + 8, b().frames[0].end(), content.begin()));
  EXPECT_EQ(a().to(b()).failure(), "");
}

TEST_P(Libraries, CopyWhatALowLimitKeepsFromBeingRegistered) {
  constexpr size_t kSize = 6 * kMiB;
  Target target(a(), b(), kSize);
  EXPECT_TRUE(arrives(target, pattern(4 * kKiB, 1), pattern(4 * kKiB, 1)));
  const LockedMemoryLimit limit(pinned_bytes() + kSize - kMiB);
  const Data data = pattern(kSize, 6);
  EXPECT_TRUE(arrives(target, data, data));
  Data fetched(kSize);
  target.region->read(target.start(), fetched, tally);
  finish();
  EXPECT_EQ(std::memcmp(fetched.data(), data.data(), kSize), 0);
  EXPECT_GT(a().btl->counters().reads, 100);
  EXPECT_TRUE(contains(error_from([&] { a().btl->expose({RemoteAddress::of(fetched.data()), kSize}); }), "ulimit -l"));
  EXPECT_EQ(a().to(b()).failure(), "");
}

INSTANTIATE_TEST_SUITE_P(, Libraries, testing::Values("ucx", "ofi"), [](const auto& each) { return each.param; });

}  // namespace
}  // namespace farside::test
