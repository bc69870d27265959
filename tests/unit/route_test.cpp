// The base-address regression: whatever the path, an origin computes the addresses that their owner holds.
#include <gtest/gtest.h>

#include <algorithm>

#include "builders.hpp"
#include "common/error.hpp"

namespace farside::test {
namespace {

static_assert(!std::is_default_constructible_v<Record>);
static_assert(!std::is_default_constructible_v<RemoteAddress>);
template <class... Others>
constexpr bool kStaysApartFrom = ((!std::is_convertible_v<Others, RemoteAddress> &&
                                   !std::is_convertible_v<RemoteAddress, Others>)&&...);
static_assert(kStaysApartFrom<void*, const void*, std::byte*, uint64_t, int64_t, int, bool>);

constexpr uint64_t kFourGiB = uint64_t{1} << 32;
constexpr size_t kMostRanks = 4;

enum class Memory { shareable, unshareable, empty };

struct Job {
  RoutePolicy policy;
  bool accelerated;
  std::vector<int> hosts;
  std::vector<Record> records;

  Relation relation(size_t origin, size_t target) const {
    if (origin == target) return {Relation::Place::self, accelerated};
    return {hosts[origin] == hosts[target] ? Relation::Place::same_host : Relation::Place::other_host, accelerated};
  }

  std::string_view expected_route(size_t origin, size_t target) const {
    if (origin == target || policy.flavor == Flavor::allocate_shared) return "mapped";
    if (hosts[origin] != hosts[target] || !policy.cpu_atomics) return accelerated ? "accelerated" : "non-accelerated";
    if (policy.flavor == Flavor::dynamic) return "cross-memory";
    return records[target].shareable || records[target].memory.size == 0 ? "mapped" : "cross-memory";
  }
};

std::vector<Memory> memories_of(Flavor flavor) {
  if (flavor == Flavor::dynamic) return {Memory::empty};
  if (flavor == Flavor::create) return {Memory::shareable, Memory::unshareable, Memory::empty};
  return {Memory::shareable, Memory::empty};
}

// Addresses differ between ranks only above bit 32, so that a truncated one is wrong.
Record record_of(uint32_t rank, Memory memory) {
  const uint64_t size = memory == Memory::empty ? 0 : (rank + 1) * kFourGiB + rank * 8;
  return make_record(RemoteAddress((100 + rank) * kFourGiB + 64), {RemoteAddress((200 + 8 * rank) * kFourGiB), size},
                     rank + 1, memory == Memory::shareable);
}

// Completes the job with each kind of memory on each remaining rank.
void add_jobs(std::vector<Job>& jobs, const Job& start) {
  if (start.records.size() == start.hosts.size()) return jobs.push_back(start);
  for (const Memory memory : memories_of(start.policy.flavor)) {
    Job longer = start;
    longer.records.push_back(record_of(static_cast<uint32_t>(start.records.size()), memory));
    add_jobs(jobs, longer);
  }
}

std::vector<Job> all_jobs() {
  const std::vector<std::vector<int>> placements{{0}, {0, 0}, {0, 0, 1}, {0, 1, 1}, {0, 0, 1, 1}, {0, 1, 0, 1}};
  std::vector<Job> jobs;
  for (const Flavor flavor : {Flavor::allocate, Flavor::allocate_shared, Flavor::create, Flavor::dynamic})
    for (const auto& hosts : placements)
      for (const bool cpu_atomics : {false, true})
        for (const bool accelerated : {false, true}) add_jobs(jobs, {{flavor, cpu_atomics}, accelerated, hosts, {}});
  return jobs;
}

std::string describe(const Job& job) {
  return text("flavor ", static_cast<int>(job.policy.flavor), ", hosts ", testing::PrintToString(job.hosts),
              ", cpu_atomics ", job.policy.cpu_atomics, ", accelerated ", job.accelerated);
}

// Gives each rank's state and memory a local stand-in, and a wrong one for any address that no rank holds.
class FakeMapper final : public Mapper {
 public:
  explicit FakeMapper(const Job& job) : job_(job) {}

  StateRegion& map_state(RemoteAddress state) override {
    return states[owner([&](const Record& record) { return record.state == state; })];
  }
  std::byte* map_memory(AddressRange memory) override {
    return &memories[owner([&](const Record& record) {
      return record.memory.start == memory.start && record.memory.size == memory.size;
    })];
  }

  std::array<StateRegion, kMostRanks + 1> states;
  std::array<std::byte, kMostRanks + 1> memories{};
  int calls = 0;

 private:
  template <class Owns>
  size_t owner(Owns owns) {
    ++calls;
    return std::find_if(job_.records.begin(), job_.records.end(), owns) - job_.records.begin();
  }

  const Job& job_;
};

void check_route(const Job& job, size_t origin, size_t target) {
  SCOPED_TRACE(text(describe(job), ", from ", origin, " to ", target));
  const Record& owned = job.records[target];
  FakeMapper mapper(job);
  const Route route = route_to(owned, job.relation(origin, target), job.policy, mapper);
  ASSERT_EQ(route.state, owned.state) << "the state address is not its owner's";
  ASSERT_EQ(route.memory.start, owned.memory.start);
  ASSERT_EQ(route.memory.size, owned.memory.size);
  ASSERT_EQ(route.unit, owned.unit);
  ASSERT_EQ(route.name(), job.expected_route(origin, target));
  if (const auto* mapped = std::get_if<Mapped>(&route.path)) {
    ASSERT_EQ(&mapped->state, &mapper.states[target]);
    ASSERT_EQ(mapped->memory, owned.memory.size == 0 ? nullptr : &mapper.memories[target]);
  } else if (const auto* cross = std::get_if<CrossMemory>(&route.path)) {
    ASSERT_EQ(&cross->state, &mapper.states[target]);
    ASSERT_EQ(mapper.calls, 1) << "private memory was mapped";
  } else {
    ASSERT_EQ(mapper.calls, 0) << "a distant rank was mapped";
  }
}

TEST(Route, EveryOriginComputesTheOwnersAddresses) {
  for (const Job& job : all_jobs())
    for (size_t origin = 0; origin < job.hosts.size(); ++origin)
      for (size_t target = 0; target < job.hosts.size(); ++target)
        ASSERT_NO_FATAL_FAILURE(check_route(job, origin, target));
}

TEST(Route, WindowIsWhollyMappedExactlyIfEveryRouteIs) {
  for (const Job& job : all_jobs()) {
    bool all_mapped = true;
    for (size_t origin = 0; origin < job.hosts.size(); ++origin)
      for (size_t target = 0; target < job.hosts.size(); ++target)
        all_mapped = all_mapped && job.expected_route(origin, target) == "mapped";
    const bool one_host = std::count(job.hosts.begin(), job.hosts.end(), 1) == 0;
    ASSERT_EQ(is_wholly_mapped(job.records, one_host, job.policy), all_mapped) << describe(job);
  }
}

}  // namespace
}  // namespace farside::test
