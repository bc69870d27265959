#include <charconv>
#include <cstdio>
#include <string_view>

#include "fixture.hpp"

namespace farside::test {
namespace {

constexpr const char* usage = R"(usage: mpirun -n RANKS mpi_tests [GoogleTest flags] [flags]
  --threads    initialise with MPI_THREAD_MULTIPLE and run the threaded tests
  --reduced    shrink sizes and iteration counts about 20 times
  --seed=N     seed of the random test
  --rounds=N   epochs in the random test, for each kind of window
)";

class FailurePrinter : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override { test_ = &test; }

  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (!result.failed()) return;
    std::fprintf(stderr, "[ RANK %3d ] %s.%s\n%s:%d: %s\n", world.rank, test_ ? test_->test_suite_name() : "",
                 test_ ? test_->name() : "", result.file_name() ? result.file_name() : "", result.line_number(),
                 result.message());
  }

  const testing::TestInfo* test_ = nullptr;
};

template <typename Number>
bool parse_number(std::string_view argument, std::string_view prefix, Number& number) {
  if (!argument.starts_with(prefix)) return false;
  const char* end = argument.data() + argument.size();
  const auto parsed = std::from_chars(argument.data() + prefix.size(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end;
}

bool parse_option(std::string_view argument) {
  if (argument == "--threads") return options.threads = true;
  if (argument == "--reduced") return options.reduced = true;
  return parse_number(argument, "--seed=", options.seed) || parse_number(argument, "--rounds=", options.rounds);
}

void join_world() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, options.threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  world.last = world.size - 1;
  world.next = (world.rank + 1) % world.size;
  world.previous = (world.rank + world.last) % world.size;
}

void print_only_failures() {
  testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  delete listeners.Release(listeners.default_xml_generator());
  listeners.Append(new FailurePrinter);
}

}  // namespace
}  // namespace farside::test

int main(int argc, char** argv) {
  using namespace farside::test;
  testing::InitGoogleTest(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    if (parse_option(argv[i])) continue;
    std::fprintf(stderr, "unknown argument %s\n%s", argv[i], usage);
    return 2;
  }
  join_world();
  if (world.rank != 0) print_only_failures();
  const int failed_ranks = sum_over_ranks(RUN_ALL_TESTS() != 0);
  MPI_Finalize();
  return failed_ranks != 0;
}
