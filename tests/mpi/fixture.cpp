#include "fixture.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

namespace farside::test {
namespace {

int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

bool world_shares_memory() {
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  const bool whole = size_of(host) == world.size;
  MPI_Comm_free(&host);
  return whole;
}

// The finaliser of SplitMix64.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

int scaled(int full) { return options.reduced ? std::max(full / 20, std::min(full, 3)) : full; }

void barrier() { MPI_Barrier(MPI_COMM_WORLD); }

int sum_over_ranks(int value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

int error_class(int code) {
  int result = MPI_ERR_UNKNOWN;
  MPI_Error_class(code, &result);
  return result;
}

void poll_until(const std::function<bool()>& done) {
  while (!done()) std::this_thread::yield();
}

void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

Bytes noise(std::size_t size, std::uint64_t seed) {
  Bytes bytes(size + 8);
  const std::uint64_t start = scramble(seed + 1);
  for (std::size_t i = 0; i < size; i += 8) {
    const std::uint64_t word = scramble(start + i);
    std::memcpy(&bytes[i], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

testing::AssertionResult same_bytes(const void* actual, std::span<const std::uint8_t> expected) {
  if (expected.empty() || std::memcmp(actual, expected.data(), expected.size()) == 0)
    return testing::AssertionSuccess();
  const auto* bytes = static_cast<const std::uint8_t*>(actual);
  std::size_t i = 0;
  while (i + 1 < expected.size() && bytes[i] == expected[i]) ++i;
  return testing::AssertionFailure() << "byte " << i << " of " << expected.size() << " is " << +bytes[i] << ", not "
                                     << +expected[i];
}

testing::AssertionResult all_equal(const int* actual, int count, int expected) {
  for (int i = 0; i < count; ++i)
    if (actual[i] != expected)
      return testing::AssertionFailure() << "int " << i << " of " << count << " is " << actual[i] << ", not "
                                         << expected;
  return testing::AssertionSuccess();
}

Info::Info(std::initializer_list<std::pair<const char*, const char*>> entries) {
  MPI_Info_create(&info_);
  for (const auto& [key, value] : entries) MPI_Info_set(info_, key, value);
}

Group::Group(const std::vector<int>& world_ranks) {
  if (world_ranks.empty()) return;
  MPI_Group all;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_incl(all, static_cast<int>(world_ranks.size()), world_ranks.data(), &group_);
  MPI_Group_free(&all);
}

Group::~Group() {
  if (group_ != MPI_GROUP_EMPTY) MPI_Group_free(&group_);
}

UserMemory::UserMemory(Kind kind, MPI_Aint bytes)
    : from_mpi_(kind == Kind::create_alloc_mem || kind == Kind::dynamic_alloc_mem) {
  if (bytes == 0) return;
  if (from_mpi_)
    MPI_Alloc_mem(bytes, MPI_INFO_NULL, &data_);
  else
    data_ = static_cast<std::uint8_t*>(std::malloc(bytes));
}

UserMemory::~UserMemory() {
  if (from_mpi_ && data_)
    MPI_Free_mem(data_);
  else
    std::free(data_);
}

Window::Window(Kind kind, MPI_Aint bytes, const WindowOptions& with)
    : user_memory_(kind, is_allocated(kind) ? 0 : bytes),
      comm_(with.comm),
      size_(bytes),
      dynamic_(is_dynamic(kind)),
      base_(user_memory_.data()),
      peers_(size_of(with.comm)) {
  if (kind == Kind::allocate)
    MPI_Win_allocate(bytes, with.unit, with.info, comm_, &base_, &win_);
  else if (kind == Kind::allocate_shared)
    MPI_Win_allocate_shared(bytes, with.unit, with.info, comm_, &base_, &win_);
  else if (dynamic_)
    MPI_Win_create_dynamic(with.info, comm_, &win_);
  else
    MPI_Win_create(base_, bytes, with.unit, with.info, comm_, &win_);
  if (with.zeroed && bytes > 0) std::memset(base_, 0, bytes);
#ifdef __SANITIZE_THREAD__
  // The allgather orders those stores before the progress thread's accesses, but by way of other processes, which
  // ThreadSanitizer cannot see. A fence takes that thread's lock.
  MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, win_);
#endif

  Peer self{0, dynamic_ ? 1 : with.unit};
  if (dynamic_ && bytes > 0) {
    MPI_Win_attach(win_, base_, bytes);
    MPI_Get_address(base_, &self.start);
  }
  MPI_Allgather(&self, 2, MPI_AINT, peers_.data(), 2, MPI_AINT, comm_);
}

Window::~Window() {
  if (dynamic_) MPI_Barrier(comm_);  // Unlike MPI_Win_free, detaching does not wait for the peers' accesses.
  if (dynamic_ && size_ > 0) MPI_Win_detach(win_, base_);
  MPI_Win_free(&win_);
}

void Window::epoch(const std::function<void()>& accesses) const {
  MPI_Win_lock_all(0, win_);
  MPI_Win_sync(win_);
  MPI_Barrier(comm_);
  accesses();
  MPI_Win_flush_all(win_);
  MPI_Barrier(comm_);
  MPI_Win_sync(win_);
  MPI_Win_unlock_all(win_);
}

void Window::settle() const {
  // The barriers keep this epoch's locks apart from the peers' epochs before and after it.
  MPI_Barrier(comm_);
  epoch([] {});
  MPI_Barrier(comm_);
}

void Window::put(const int& value, int target, int index) const {
  MPI_Put(&value, 1, MPI_INT, target, at(target, 4L * index), 1, MPI_INT, win_);
}

int Window::get(int target, int index) const {
  int value = -1;
  MPI_Get(&value, 1, MPI_INT, target, at(target, 4L * index), 1, MPI_INT, win_);
  MPI_Win_flush(target, win_);
  return value;
}

int Window::fetch_and_op(int value, MPI_Op op, int target, int index) const {
  int old = -1;
  MPI_Fetch_and_op(&value, &old, MPI_INT, target, at(target, 4L * index), op, win_);
  MPI_Win_flush(target, win_);
  return old;
}

int Window::compare_and_swap(int value, int compare, int target, int index) const {
  int old = -1;
  MPI_Compare_and_swap(&value, &compare, &old, MPI_INT, target, at(target, 4L * index), win_);
  MPI_Win_flush(target, win_);
  return old;
}

int error_by_flush(int code, int target, MPI_Win win) {
  return error_class(code == MPI_SUCCESS ? MPI_Win_flush(target, win) : code);
}

void MpiTest::TearDown() {
  const int failed_ranks = sum_over_ranks(HasFailure());
  if (failed_ranks > 0 && world.rank == 0 && !HasFailure()) ADD_FAILURE() << failed_ranks << " other rank(s) failed";
}

void KindTest::SetUp() {
  static const bool one_host = world_shares_memory();
  if (kind() == Kind::allocate_shared && !one_host) GTEST_SKIP() << "the ranks do not all share memory";
}

void PrintTo(Kind kind, std::ostream* out) {
  constexpr const char* names[] = {"allocate",         "allocate_shared", "create_malloc",
                                   "create_alloc_mem", "dynamic_malloc",  "dynamic_alloc_mem"};
  *out << names[static_cast<int>(kind)];
}

std::vector<Kind> allocated_kinds() { return {Kind::allocate, Kind::allocate_shared}; }

std::vector<Kind> static_kinds() {
  return {Kind::allocate, Kind::allocate_shared, Kind::create_malloc, Kind::create_alloc_mem};
}

std::vector<Kind> dynamic_kinds() { return {Kind::dynamic_malloc, Kind::dynamic_alloc_mem}; }

std::vector<Kind> all_kinds() {
  std::vector<Kind> kinds = static_kinds();
  for (const Kind kind : dynamic_kinds()) kinds.push_back(kind);
  return kinds;
}

}  // namespace farside::test
