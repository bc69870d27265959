// Benchmarks of MPI's one-sided operations, for any MPI: mpicxx -std=c++20 -O2 perf/*.cpp

#include <sched.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iterator>
#include <string>
#include <system_error>

#include "floors.hpp"
#include "library.hpp"
#include "options.hpp"
#include "ranks.hpp"
#include "result.hpp"
#include "rows.hpp"

namespace bench {
namespace {

// The rows with these names or in these groups, in the order asked for.
std::vector<Row> select_rows(const std::vector<std::string>& selection) {
  const std::vector<Row> rows = all_rows();
  std::vector<Row> selected;
  for (const std::string& wanted : selection) {
    const std::size_t before = selected.size();
    std::copy_if(rows.begin(), rows.end(), std::back_inserter(selected), [&](const Row& row) {
      return row.name == wanted || row.group == wanted || (row.in_sweep && wanted == "sweep");
    });
    if (selected.size() == before) throw std::invalid_argument("no row or group '" + wanted + "'; see --list");
  }
  return selected;
}

void print(const Row& row, const Measurement& measurement) {
  const double seconds = measurement.seconds;
  std::printf("%-30s %14.2f ns", row.name.c_str(), seconds * 1e9);
  if (row.bytes_per_operation != 0) {
    std::printf(" %10.2f MB/s %11.0f op/s", static_cast<double>(row.bytes_per_operation) / seconds / 1e6, 1 / seconds);
  }
  if (measurement.resident_bytes) std::printf(" %12" PRIu64 " bytes", *measurement.resident_bytes);
  std::printf("\n");
}

bool job_suits(const Row& row) {
  int thread_support = MPI_THREAD_SINGLE;
  MPI_Query_thread(&thread_support);
  return row.ranks == rank_count() && (!row.needs_thread_multiple() || thread_support == MPI_THREAD_MULTIPLE);
}

void run(const Row& row, const Options& options) {
  try {
    if (!job_suits(row)) throw NoResult::not_applicable();
    const Measurement measurement = row.measure(options);
    if (is_origin()) print(row, measurement);
  } catch (const NoResult& reason) {
    if (is_origin()) std::printf("%-30s %14s\n", row.name.c_str(), reason.what());
  }
}

// Launchers would bind the only rank of each test host to the same core. This runs before MPI_Init, so that every
// thread inherits the pinning, and therefore has to take the rank from the launcher's environment.
void pin(const std::vector<int>& two_cpus, bool to_both) {
  const char* rank = std::getenv("OMPI_COMM_WORLD_RANK");
  if (rank == nullptr) rank = std::getenv("PMI_RANK");
  if (rank == nullptr) throw std::invalid_argument("--cpus needs the launcher of Open MPI or MPICH");
  cpu_set_t cpus{};
  for (const int parity : {0, 1}) {
    if (to_both || std::stoi(rank) % 2 == parity) CPU_SET(two_cpus[parity], &cpus);
  }
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) throw std::system_error(errno, std::generic_category(), "--cpus");
}

void run_job(std::vector<Row> rows, const Options& options) {
  // A crash or hang must not take finished rows with it.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  const bool threaded = std::any_of(rows.begin(), rows.end(), [](const Row& row) { return row.threads > 1; });
  if (!options.cpus.empty()) pin(options.cpus, threaded);
  start_library(std::any_of(rows.begin(), rows.end(), std::mem_fn(&Row::needs_thread_multiple)));
  if (std::none_of(rows.begin(), rows.end(), [](const Row& row) { return row.ranks == rank_count(); })) {
    stop_library();
    throw std::invalid_argument(rows.front().name + " needs exactly " + std::to_string(rows.front().ranks) + " ranks");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_origin()) std::printf("# farside-bench\n");
  for (Row& row : rows) {
    run(row, options);
    // A window that rows share goes with the last of them.
    row.measure = nullptr;
  }
  stop_library();
}

void run_command(const Options& options) {
  if (options.help) {
    std::fputs(kUsage, stdout);
  } else if (options.distance) {
    if (options.cpus.empty() || options.cpus[0] == options.cpus[1])
      throw std::invalid_argument("--distance needs two --cpus");
    std::printf("%.0f\n", probe_core_distance(options.cpus[0], options.cpus[1]) * 1e9);
  } else if (options.list) {
    for (const Row& row : options.selection.empty() ? all_rows() : select_rows(options.selection)) {
      std::printf("%s %s %d %d\n", row.group.c_str(), row.name.c_str(), row.ranks, row.threads);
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
