// Two-rank benchmarks of MPI's one-sided operations, for any MPI: mpicxx -std=c++20 -O2 perf/*.cpp

#include <sched.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <string>
#include <system_error>

#include "options.hpp"
#include "ranks.hpp"
#include "result.hpp"
#include "rows.hpp"

namespace bench {
namespace {

void print_time(const Row& row, double seconds) {
  std::printf("%-22s %14.2f ns", row.name.c_str(), seconds * 1e9);
  if (row.bytes_per_operation != 0) {
    std::printf(" %10.2f MB/s %11.0f op/s", static_cast<double>(row.bytes_per_operation) / seconds / 1e6, 1 / seconds);
  }
  std::printf("\n");
}

void run(const Row& row, const Options& options) {
  try {
    const double seconds = row.measure(options);
    if (is_origin()) print_time(row, seconds);
  } catch (const NoResult& reason) {
    if (is_origin()) std::printf("%-22s %14s\n", row.name.c_str(), reason.what());
  }
}

// Launchers would bind the only rank of each test host to the same core. This runs before MPI_Init, so that every
// thread inherits the pinning, and therefore has to take the rank from the launcher's environment.
void pin(const std::vector<int>& cpu_of_rank) {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (rank == nullptr) rank = std::getenv("PMI_RANK");
  if (rank == nullptr) throw std::invalid_argument("--cpus needs the launcher of Open MPI or MPICH");
  cpu_set_t cpus{};
  CPU_SET(cpu_of_rank[std::stoi(rank) == kOrigin ? kOrigin : kTarget], &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) throw std::system_error(errno, std::generic_category(), "--cpus");
}

void run_job(const std::vector<Row>& rows, const Options& options) {
  // A crash or hang must not take finished rows with it.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  if (!options.cpu_of_rank.empty()) pin(options.cpu_of_rank);
  MPI_Init(nullptr, nullptr);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2) {
    MPI_Finalize();
    throw std::invalid_argument("needs exactly two ranks");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_origin()) std::printf("# farside-bench\n");
  for (const Row& row : rows) run(row, options);
  MPI_Finalize();
}

void run_command(const Options& options) {
  if (options.help) {
    std::fputs(kUsage, stdout);
  } else if (options.list) {
    for (const Row& row : options.selection.empty() ? all_rows() : select_rows(options.selection)) {
      std::printf("%s %s\n", row.group.c_str(), row.name.c_str());
    }
  } else {
    run_job(options.selection.empty() ? select_rows({"baseline"}) : select_rows(options.selection), options);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    bench::run_command(bench::parse_options(argc, argv));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "farside-bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
