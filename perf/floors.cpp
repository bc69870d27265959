#include "floors.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <thread>

#include "buffer.hpp"
#include "connection.hpp"
#include "large_array.hpp"
#include "result.hpp"
#include "timing.hpp"
#include "window.hpp"

namespace bench {

namespace {

// A source of known words and a cleared destination.
class Payload {
 public:
  explicit Payload(std::size_t bytes)
      : words_(bytes / sizeof(Word)), source_(heap_buffer<Word>(words_)), destination_(heap_buffer<Word>(words_)) {
    std::iota(source_.get(), source_.get() + words_, 1);
    std::fill_n(destination_.get(), words_, 0);
  }

  const void* source() const { return source_.get(); }
  void* destination() const { return destination_.get(); }
  bool arrived() const { return std::equal(source_.get(), source_.get() + words_, destination_.get()); }

 private:
  std::size_t words_;
  Buffer<Word> source_;
  Buffer<Word> destination_;
};

// One side's view of a word that two cores count up in turns.
class Rally {
 public:
  explicit Rally(std::int64_t& word) : word_(word) {}

  void ask() {
    pass();
    await();
  }
  void answer() {
    await();
    pass();
  }

 private:
  void pass() { word_.store(++turns_, std::memory_order_release); }
  void await() {
    ++turns_;
    while (word_.load(std::memory_order_acquire) != turns_) {
    }
  }

  std::atomic_ref<std::int64_t> word_;
  std::int64_t turns_ = 0;
};

void move_to(int cpu) {
  cpu_set_t cpus{};
  CPU_SET(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

}  // namespace

double time_memcpy(const Options& options, std::size_t bytes) {
  const Payload payload(bytes);
  const Timing timing = time_steps(options.seconds_per_row, [&payload, bytes] {
    std::memcpy(payload.destination(), payload.source(), bytes);
    // Keeps the compiler from dropping repeated copies.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  });
  require_right_data(!is_origin() || payload.arrived());
  return timing.seconds_each;
}

double time_dependent_loads(const Options& options) {
  const std::size_t count = is_origin() ? kLargeArrayWords : 0;
  const Buffer<Word> words = heap_buffer<Word>(count);
  fill_words(words.get(), count);
  Chase chase;
  const Timing timing = time_steps(options.seconds_per_row, [&] { chase.fetched = words[chase.next()]; });
  require_right_data(!is_origin() || chase.is_right_after(timing.iterations));
  return timing.seconds_each;
}

double time_cache_line_round_trip(const Options& options) {
  if (!ranks_share_a_host()) throw NoResult::not_applicable();
  MPI_Win win = MPI_WIN_NULL;
  std::int64_t* word = nullptr;
  MPI_Aint bytes = sizeof *word;
  int unit = 1;
  make_or_refuse([&] { return MPI_Win_allocate_shared(bytes, unit, MPI_INFO_NULL, MPI_COMM_WORLD, &word, &win); });
  MPI_Win_shared_query(win, kOrigin, &bytes, &unit, &word);
  if (is_origin()) *word = 0;
  MPI_Barrier(MPI_COMM_WORLD);
  Rally rally(*word);
  const Timing timing = time_steps(
      options.seconds_per_row, [&] { rally.ask(); }, [&] { rally.answer(); });
  MPI_Win_free(&win);
  return timing.seconds_each;
}

double probe_core_distance(int first_cpu, int second_cpu) {
  constexpr int kSamples = 15;
  constexpr int kTrips = 200;
  alignas(64) static std::int64_t word = 0;
  const std::jthread other([second_cpu] {
    move_to(second_cpu);
    Rally rally(word);
    for (int i = 0; i < kSamples * kTrips; ++i) rally.answer();
  });
  move_to(first_cpu);
  Rally rally(word);
  std::vector<double> samples(kSamples);
  for (double& sample : samples) {
    const Stopwatch watch;
    for (int i = 0; i < kTrips; ++i) rally.ask();
    sample = watch.seconds() / kTrips;
  }
  return median(samples);
}

double time_tcp_round_trip(const Options& options, std::size_t bytes) {
  const Connection connection(ranks_share_a_host() ? Connection::Route::loopback : Connection::Route::network);
  const Payload payload(bytes);
  std::uint64_t reply = 0;
  const auto ask = [&] {
    connection.send(payload.source(), bytes);
    connection.receive(&reply, sizeof reply);
  };
  const auto answer = [&] {
    connection.receive(payload.destination(), bytes);
    connection.send(&reply, sizeof reply);
  };
  const Timing timing = time_steps(options.seconds_per_row, ask, answer);
  require_right_data(is_origin() || payload.arrived());
  return timing.seconds_each;
}

}  // namespace bench
