#pragma once

#include <gtest/gtest.h>
#include <mpi.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

namespace farside::test {

struct Options {
  bool threads = false;
  bool reduced = false;
  std::uint64_t seed = 1;
  int rounds = 0;  // Zero leaves the choice to the random test.
};
inline Options options;

// This process in MPI_COMM_WORLD, seen as a ring.
struct World {
  int rank, size, next, previous, last;
};
inline World world;

constexpr int kib = 1024;
constexpr int mib = 1024 * kib;

using Bytes = std::vector<std::uint8_t>;

// A size or iteration count, shrunk under --reduced.
int scaled(int full);
void barrier();
int sum_over_ranks(int value);
int error_class(int code);
// Yields between attempts, because ranks may outnumber cores.
void poll_until(const std::function<bool()>& done);
// Gives the other ranks time to do what they must not. No test depends on how long it takes.
void dawdle();

// Reproducible bytes without a period, so that misplaced data never compares equal.
Bytes noise(std::size_t size, std::uint64_t seed);
// These name only the first difference.
testing::AssertionResult same_bytes(const void* actual, std::span<const std::uint8_t> expected);
testing::AssertionResult all_equal(const int* actual, int count, int expected);

// Owners of MPI objects, which convert to the handle.
class Info {
 public:
  Info(std::initializer_list<std::pair<const char*, const char*>> entries);
  Info(const Info&) = delete;
  ~Info() { MPI_Info_free(&info_); }
  operator MPI_Info() const { return info_; }

 private:
  MPI_Info info_;
};

class Group {
 public:
  explicit Group(const std::vector<int>& world_ranks);
  Group(const Group&) = delete;
  ~Group();
  operator MPI_Group() const { return group_; }

 private:
  MPI_Group group_ = MPI_GROUP_EMPTY;
};

class SplitComm {
 public:
  SplitComm(int color, int key) { MPI_Comm_split(MPI_COMM_WORLD, color, key, &comm_); }
  SplitComm(const SplitComm&) = delete;
  ~SplitComm() { MPI_Comm_free(&comm_); }
  operator MPI_Comm() const { return comm_; }

 private:
  MPI_Comm comm_;
};

enum class Kind { allocate, allocate_shared, create_malloc, create_alloc_mem, dynamic_malloc, dynamic_alloc_mem };

constexpr bool is_dynamic(Kind kind) { return kind == Kind::dynamic_malloc || kind == Kind::dynamic_alloc_mem; }
constexpr bool is_allocated(Kind kind) { return kind == Kind::allocate || kind == Kind::allocate_shared; }

// Uninitialised memory from the allocator that the kind names.
class UserMemory {
 public:
  UserMemory(Kind kind, MPI_Aint bytes);
  UserMemory(const UserMemory&) = delete;
  ~UserMemory();
  std::uint8_t* data() const { return data_; }

 private:
  bool from_mpi_;
  std::uint8_t* data_ = nullptr;
};

struct WindowOptions {
  int unit = 1;  // Dynamic windows have none.
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Info info = MPI_INFO_NULL;
  bool zeroed = true;
};

// A window of any kind behind one interface. Construction and destruction are collective, and peers may access the
// memory as soon as their own constructor returns.
class Window {
 public:
  Window(Kind kind, MPI_Aint bytes, const WindowOptions& with = {});
  Window(const Window&) = delete;
  ~Window();

  operator MPI_Win() const { return win_; }
  MPI_Aint size() const { return size_; }
  template <typename T = std::uint8_t>
  T* data() const {
    return static_cast<T*>(base_);
  }
  // The displacement of a byte offset, which is a multiple of the target's unit.
  MPI_Aint at(int target, MPI_Aint offset = 0) const { return peers_[target].start + offset / peers_[target].unit; }

  // Collective. Runs `accesses` under lock_all: after all ranks' earlier loads and stores, and before their later ones.
  void epoch(const std::function<void()>& accesses) const;
  // Collective, outside an epoch. Orders all ranks' earlier loads, stores and epochs before their later ones.
  void settle() const;
  // Moves this class's own barriers to another communicator of the same processes.
  void synchronise_on(MPI_Comm comm) { comm_ = comm; }

  // Single ints, by index. The first leaves completion to the caller; the others flush.
  void put(const int& value, int target, int index) const;
  int get(int target, int index) const;
  int fetch_and_op(int value, MPI_Op op, int target, int index) const;
  int compare_and_swap(int value, int compare, int target, int index) const;
  // An int of this rank's memory that peers may be changing.
  volatile int& local(int index) const { return data<volatile int>()[index]; }

 private:
  struct Peer {
    MPI_Aint start, unit;
  };

  UserMemory user_memory_;
  MPI_Comm comm_;
  MPI_Aint size_;
  bool dynamic_;
  void* base_;
  MPI_Win win_ = MPI_WIN_NULL;
  std::vector<Peer> peers_;
};

// The class of the error that an access raised. A dynamic window's target may be the one to notice, so this flushes.
int error_by_flush(int code, int target, MPI_Win win);

// Fails on rank 0 when it fails on any rank, so that the summary is complete.
class MpiTest : public testing::Test {
 protected:
  void TearDown() override;
};

class KindTest : public MpiTest, public testing::WithParamInterface<Kind> {
 protected:
  void SetUp() override;
  static Kind kind() { return GetParam(); }
};

void PrintTo(Kind kind, std::ostream* out);
std::vector<Kind> all_kinds();
std::vector<Kind> allocated_kinds();
std::vector<Kind> static_kinds();
std::vector<Kind> dynamic_kinds();

// Tests are named Suite.Test/kind, without a prefix, so that filters such as Heavy* work.
#define INSTANTIATE_FOR(suite, kinds) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(kinds), testing::PrintToStringParamName())

#define REQUIRE_RANKS(count) \
  if (world.size < (count)) GTEST_SKIP() << "needs " #count " ranks"

}  // namespace farside::test
