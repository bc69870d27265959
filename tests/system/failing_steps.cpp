// Makes windows of every kind while each step in turn fails on the last rank. Prints a line for each failure, and one
// for what is left of the process's descriptors and shared mappings.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "ring.h"
#include "sabotage.hpp"

namespace {

constexpr std::array kKinds{CREATE_PRIVATE, ALLOCATE, ALLOCATE_SHARED, DYNAMIC};
constexpr MPI_Aint kLength = 8192;

int create(window& made) {
  constexpr MPI_Aint kBytes = kLength * sizeof(long);
  void* base = static_cast<void*>(&made.words);
  if (made.kind == ALLOCATE) return MPI_Win_allocate(kBytes, 1, MPI_INFO_NULL, made.comm, base, &made.win);
  if (made.kind == ALLOCATE_SHARED)
    return MPI_Win_allocate_shared(kBytes, 1, MPI_INFO_NULL, made.comm, base, &made.win);
  if (made.kind == DYNAMIC) return MPI_Win_create_dynamic(MPI_INFO_NULL, made.comm, &made.win);
  return MPI_Win_create(made.words, kBytes, 1, MPI_INFO_NULL, made.comm, &made.win);
}

// Returns whether a step has failed. Each try has a new communicator, so that it takes all the steps.
bool try_window(kind wanted, bool is_victim) {
  std::vector<long> words(kLength);
  window made{wanted, MPI_COMM_NULL, MPI_WIN_NULL, words.data(), kLength};
  MPI_Comm_dup(MPI_COMM_WORLD, &made.comm);
  MPI_Comm_set_errhandler(made.comm, MPI_ERRORS_RETURN);
  if (is_victim) sabotage::arm();
  const int error = create(made);
  const bool has_failed = sabotage::disarm();
  if (has_failed) dprintf(STDOUT_FILENO, "%s\n", error ? "refused" : "made");

  std::array<int, 3> largest{error, -error, has_failed ? 1 : 0};
  MPI_Allreduce(MPI_IN_PLACE, largest.data(), largest.size(), MPI_INT, MPI_MAX, made.comm);
  require(largest[0] == -largest[1], "all ranks have the same result");
  require(!error || largest[2], "a window is refused only if a step fails");
  if (!error) {
    if (wanted == DYNAMIC) MPI_Win_attach(made.win, made.words, kLength * sizeof(long));
    MPI_Barrier(made.comm);
    check_ring(&made);
    MPI_Win_free(&made.win);
  }
  MPI_Comm_free(&made.comm);
  return largest[2] != 0;
}

void print_footprint() {
  const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  // In bytes, since the kernel joins mappings that happen to be adjacent.
  unsigned long mapped = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:farside") == std::string::npos) continue;
    mapped += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - std::stoul(line, nullptr, 16);
  }
  printf("left: %ld descriptors, %lu bytes mapped\n", descriptors, mapped);
}

}  // namespace

// With an argument, nothing fails.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const bool is_last = rank_in(MPI_COMM_WORLD) == size - 1;
  for (const kind wanted : kKinds) {
    while (try_window(wanted, is_last && argc == 1)) continue;
  }
  MPI_Finalize();
  if (is_last) print_footprint();
}
