#include "job.hpp"

#include <gtest/gtest.h>
#include <semaphore.h>

#include <algorithm>
#include <list>
#include <random>
#include <thread>

namespace farside::test {
namespace {

// Longer than any lock's patience.
constexpr auto kStuckAfter = std::chrono::seconds(3);
// So that a process that the machine holds up is not taken for stuck.
constexpr int kIdleTurnsWhenStuck = 2000;

// Not std::binary_semaphore, which can miss a release in GCC 12.
class Turn {
 public:
  Turn() { sem_init(&semaphore_, 0, 0); }
  void release() { sem_post(&semaphore_); }
  void acquire() { sem_wait(&semaphore_); }

 private:
  sem_t semaphore_{};
};

struct Rank {
  int number = 0;
  Ref<Engine> engine;
  Ref<Team> team;
  std::vector<std::vector<std::byte>> arriving;
  const void* gives = nullptr;  // To a collective.
  bool next_send_fails = false;
};

struct Job {
  std::mt19937_64 dice;
  std::vector<Rank> ranks;
  std::list<Turn> turns{};
  std::vector<Turn*> ready{};
  size_t arrivals = 0;
  Clock::time_point last_event = Clock::now();
  int idle_turns = 0;

  void note_event() { last_event = Clock::now(), idle_turns = 0; }
  void pass_turn() { ready[dice() % ready.size()]->release(); }
};

Job* job = nullptr;
thread_local Rank* self = nullptr;
thread_local Turn* own_turn = nullptr;

// It runs when its turn comes.
std::jthread start_thread(Rank& rank, const std::function<void()>& work) {
  Turn* turn = job->ready.emplace_back(&job->turns.emplace_back());
  return std::jthread([&rank, work, turn] {
    self = &rank;
    (own_turn = turn)->acquire();
    if (const std::optional<Error> error = attempt(work))
      ADD_FAILURE() << "rank " << rank.number << ": " << error->what();
    std::erase(job->ready, turn);
    if (!job->ready.empty()) job->pass_turn();
  });
}

class Wire final : public PointToPoint {
  Handle* send(int rank, Bytes bytes) override {
    if (std::exchange(self->next_send_fails, false)) fail(Fault::other, "the test fails this send");
    job->ranks[rank].arriving.emplace_back(bytes.begin(), bytes.end());
    return nullptr;
  }
  Handle* receive_from_any(std::span<std::byte> buffer) override { return reinterpret_cast<Handle*>(buffer.data()); }
  std::optional<size_t> test(Handle* handle) override {
    if (!handle) return 0;
    // Rarely while they are few, since a rank polls many times in a turn.
    if (self->arriving.size() < 4 && (self->arriving.empty() || job->dice() % 32 != 0)) return {};
    std::swap(self->arriving[job->dice() % self->arriving.size()], self->arriving.back());
    const std::vector<std::byte> frame = std::move(self->arriving.back());
    self->arriving.pop_back();
    std::copy(frame.begin(), frame.end(), reinterpret_cast<std::byte*>(handle));
    job->note_event();
    return frame.size();
  }
  void abandon(Handle*) override {}
};

// Calls read(rank, what it gives) for each.
template <class Read>
void exchange(const void* given, Read read) {
  self->gives = given;
  barrier();
  for (const Rank& rank : job->ranks) read(rank.number, rank.gives);
  barrier();
}

const std::byte* bytes_at(const int64_t* words) { return reinterpret_cast<const std::byte*>(words); }

}  // namespace

void wait_for(const std::function<bool()>& done) {
  while (!done()) ompi::progress();
}

void barrier() {
  const size_t all = (job->arrivals++ / job->ranks.size() + 1) * job->ranks.size();
  job->note_event();
  wait_for([&] { return job->arrivals >= all; });
}

void in_parallel(const std::function<void()>& first, const std::function<void()>& second) {
  bool is_done = false;
  const std::jthread other = start_thread(*self, [&] { second(), is_done = true; });
  first();
  wait_for([&] { return is_done; });
}

void fail_next_send() { self->next_send_fails = true; }

void run_job(int ranks, uint64_t seed, const std::function<void(int rank)>& program) {
  SCOPED_TRACE(text(ranks, " ranks, seed ", seed));
  Job running{std::mt19937_64(seed), std::vector<Rank>(ranks)};
  job = &running;
  std::vector<std::jthread> threads;
  for (Rank& rank : running.ranks) {
    rank.number = static_cast<int>(threads.size());
    threads.push_back(start_thread(rank, [&] {
      self->engine = make_ref<Engine>(Settings{.btl = BtlChoice::pml, .progress_thread = false});
      self->team = Team::gather(ompi::Communicator(job), [] { return self->engine; });
      program(self->number);
      barrier();
      self->team = {};
      self->engine = {};
    }));
  }
  running.pass_turn();
  threads.clear();
  job = nullptr;
}

TestWindow::TestWindow(size_t words) : memory_(words), epochs_(Epochs::size_for(job->ranks.size()) / sizeof(uint64_t)) {
  window_ = Window::create(self->team, ompi::Communicator(job),
                           {Flavor::create, reinterpret_cast<std::byte*>(memory_.data()), words * sizeof(int64_t),
                            sizeof(int64_t), threaded, "", epochs_.data(), [] { return Hints(); }});
}

TestWindow::~TestWindow() {
  if (is_broken_) return;
  if (const std::optional<Error> error = attempt([&] { window_->close(); })) ADD_FAILURE() << error->what();
}

void TestWindow::put(int rank, size_t word, std::span<const int64_t> values) const {
  const SmallOperation put{Action::put, Op::no_op, Element::opaque, values.size_bytes(), bytes_at(values.data()),
                           nullptr};
  window_->perform(rank, static_cast<int64_t>(word), widened(put));
}

void TestWindow::add(int rank, size_t word, const int64_t& amount) const {
  window_->perform(
      rank, static_cast<int64_t>(word),
      SmallOperation{Action::accumulate, Op::sum, Element::int64, sizeof amount, bytes_at(&amount), nullptr});
}

int64_t TestWindow::get(int rank, size_t word) const {
  int64_t value = 0;
  window_->perform(rank, static_cast<int64_t>(word),
                   SmallOperation{Action::get, Op::no_op, Element::opaque, sizeof value, nullptr,
                                  reinterpret_cast<std::byte*>(&value)});
  window_->flush(rank, Level::local);
  return value;
}

}  // namespace farside::test

// A waiter passes its turn on in progress(). A yield would only lose a time slice to other programs.
extern "C" int sched_yield() noexcept { return 0; }

// NOLINTBEGIN(readability-convert-member-functions-to-static)
namespace farside::ompi {

using test::job;
using test::self;

void progress() {
  if (self->engine) self->engine->poll();
  if (++job->idle_turns > test::kIdleTurnsWhenStuck && Clock::now() - job->last_event > test::kStuckAfter) {
    std::fputs("the job is stuck\n", stderr);
    std::_Exit(1);
  }
  job->pass_turn();
  test::own_turn->acquire();
}

void complete(Request*, std::optional<Fault>) {}
bool watch_unmaps(UnmapListener) { return false; }
uint64_t process_name() { return self->number; }
int rank_on_node() { return 0; }
Accelerator* accelerator() { return nullptr; }

int Communicator::rank() const { return self->number; }
int Communicator::size() const { return static_cast<int>(static_cast<test::Job*>(handle_)->ranks.size()); }
std::unique_ptr<PointToPoint> Communicator::make_point_to_point() const { return std::make_unique<test::Wire>(); }

int Communicator::least(int own) const {
  int least = own;
  test::exchange(&own, [&](int, const void* given) { least = std::min(least, *static_cast<const int*>(given)); });
  return least;
}

void Communicator::broadcast(void* data, size_t bytes, int root) const {
  test::exchange(data, [&](int rank, const void* given) {
    if (rank == root) std::memmove(data, given, bytes);
  });
}

// The size tells a team's card, which begins with the ShmCard.
void Communicator::allgather(const void* own, void* all, size_t bytes_each) const {
  test::exchange(own, [&](int rank, const void* given) {
    void* entry = std::memcpy(static_cast<std::byte*>(all) + rank * bytes_each, given, bytes_each);
    if (bytes_each > sizeof(ShmCard)) static_cast<ShmCard*>(entry)->host += rank;
  });
}

}  // namespace farside::ompi
// NOLINTEND(readability-convert-member-functions-to-static)
