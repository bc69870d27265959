// The time and resident memory that set-up takes in one rank of a large job, apart from the collectives' traffic.
#include <malloc.h>
#include <sys/mman.h>

#include <cstdio>
#include <fstream>

#include "osc/window/window.hpp"
#include "perf/scale/simulated_host.hpp"

using namespace farside;

namespace {

constexpr int kWindows = 40;
constexpr int kTouchedRanks = 500;

double resident_bytes() {
  malloc_trim(0);
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return static_cast<double>(resident * page_size());
}

template <class Work>
void measure(int ranks, const char* what, int times, Work work) {
  const double bytes_before = resident_bytes();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < times; ++i) work(i);
  const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
  const double bytes = (resident_bytes() - bytes_before) / times;
  std::printf("%7d  %-28s %10.1f %12.0f %10.2f\n", ranks, what, taken.count() / times, bytes, bytes / ranks);
}

std::unique_ptr<Window> make_window(const Ref<Team>& team, const ompi::Communicator& comm) {
  static uint64_t word = 0;
  // As osc/ompi/module.c has it.
  void* epochs = mmap(nullptr, Epochs::size_for(static_cast<size_t>(comm.size())), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (epochs == MAP_FAILED) fail_call(Fault::no_memory, "map the epochs");
  madvise(epochs, Epochs::size_for(static_cast<size_t>(comm.size())), MADV_NOHUGEPAGE);
  return Window::create(
      team, comm,
      {Flavor::create, reinterpret_cast<std::byte*>(&word), sizeof word, 1, false, "", epochs, [] { return Hints(); }});
}

void put_word(Window& window, int rank) {
  uint64_t word = 0;
  const auto one_word = [] { return Layout(sizeof word); };
  const auto buffer = [&] { return Buffer(reinterpret_cast<std::byte*>(&word), one_word); };
  Operation put(Action::put, Op::no_op, one_word, buffer, buffer);
  put.bytes = sizeof word;
  window.perform(rank, 0, put);
}

void simulate(const Ref<Engine>& engine, int ranks) {
  ompi::SimulatedJob job{ranks};
  const ompi::Communicator comm(&job);
  Ref<Team> team;
  measure(ranks, "communicator's first window", 1, [&](int) { team = Team::gather(comm, [&] { return engine; }); });
  std::vector<std::unique_ptr<Window>> windows;
  const auto add_window = [&](int) { windows.push_back(make_window(team, comm)); };
  measure(ranks, "uniform window", kWindows, add_window);
  job.sizes_differ = true;
  measure(ranks, "window whose sizes differ", kWindows, add_window);
  windows[0]->lock_all(false);
  measure(ranks, "first put to a rank", kTouchedRanks, [&](int i) {
    put_word(*windows[0], 1 + i * (ranks / kTouchedRanks));
    engine->poll();
  });
}

}  // namespace

int main() {
  const std::optional<Error> error = attempt([] {
    const Ref<Engine> engine = make_ref<Engine>(Settings{.btl = BtlChoice::pml, .progress_thread = false});
    std::printf("%7s  %-28s %10s %12s %10s\n", "ranks", "each", "us", "bytes", "per rank");
    for (const int ranks : {1'000, 10'000, 100'000}) simulate(engine, ranks);
  });
  if (error) std::puts(error->what());
  return error ? 1 : 0;
}
