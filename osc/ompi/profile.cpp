#include "osc/ompi/profile.hpp"

#include <fstream>
#include <mutex>
#include <set>

#include "common/trace.hpp"
#include "osc/ompi/exchange.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/parameters.h"
#include "osc/ompi/tools.h"
#include "osc/tools/timeline.hpp"

namespace farside {

struct ProfiledWindow {
  MPI_Win win;
  const Caller& maker;
  std::shared_ptr<std::string> title = std::make_shared<std::string>();
  bool is_threaded = farside_is_threaded();
  std::atomic<uint64_t> operations{0};
  std::atomic<uint64_t> bytes{0};
  Usage usage{};  // Under the window's guard.
};

namespace profile {
namespace {

constexpr size_t kMostEvents = 50'000;

struct Process {
  std::mutex mutex;
  Clock::time_point start = Clock::now();
  std::string timeline_file = farside_parameters.timeline ? farside_parameters.timeline : "";
  Timeline timeline{kMostEvents};
  Profile profile;
  std::set<ProfiledWindow*> open;
};
Process* process = nullptr;

farside_calls inner;
std::atomic<bool> is_monitored{false};
thread_local CallKind current_call = CallKind::operation;
thread_local Clock::time_point queried_at;

uint64_t nanoseconds(auto duration) { return static_cast<uint64_t>(std::chrono::nanoseconds(duration).count()); }

void note_wait(ProfiledWindow& window, CallKind call, const Observer::Waited& wait) {
  const uint64_t length = nanoseconds(wait.until - wait.since);
  const int peer = wait.rank >= 0 ? farside_world_rank_of(window.win, wait.rank) : -1;
  window.usage.in_call[static_cast<size_t>(call)] += length;
  if (wait.is_for_lock) window.usage.for_locks += length;
  if (peer >= 0) window.usage.for_rank[peer] += length;
  if (process->timeline_file.empty()) return;
  static std::atomic<int> threads{0};
  static thread_local const int thread = threads++;
  const std::lock_guard guard(process->mutex);
  process->timeline.add(
      {window.title, nanoseconds(wait.since - process->start), length, thread, peer, call, wait.is_for_lock});
}

// The wall clock is the one that hosts keep in step.
int64_t start_on_wall_clock() {
  return static_cast<int64_t>(
      nanoseconds(std::chrono::system_clock::now().time_since_epoch() - (Clock::now() - process->start)));
}

void print(const Profile& profile, int ranks) {
  if (profile.is_empty()) return trace::line("profile: Farside has served no window");
  for (const std::string& line : profile.table(ranks, Clock::now() - process->start)) trace::line(line);
}

// Calls take(message) at rank 0, for each rank in turn.
template <class Take>
void collect(Mail& mail, std::string own, Take take) {
  const ompi::Communicator ranks(mail.comm());
  mail.send(0, std::move(own));
  for (int rank = 0; ranks.rank() == 0 && rank < ranks.size(); ++rank) take(mail.receive(rank));
  mail.drain();
}

void write_timeline(Mail& mail) {
  const ompi::Communicator ranks(mail.comm());
  int64_t zero = process->timeline_file.empty() ? 0 : start_on_wall_clock();
  check_mpi(PMPI_Allreduce(MPI_IN_PLACE, &zero, 1, MPI_INT64_T, MPI_MIN, mail.comm()));
  if (zero == 0) return;
  std::ofstream file;
  if (ranks.rank() == 0) file.open(process->timeline_file);
  const int open_error = file ? 0 : errno;
  const char* separator = "{\"traceEvents\":[\n";
  collect(mail, process->timeline.json(ranks.rank(), start_on_wall_clock() - zero),
          [&](const std::string& events) { file << std::exchange(separator, ",\n") << events; });
  if (ranks.rank() != 0) return;
  file << "\n]}\n";
  file.close();
  if (!file) {
    trace::line("cannot write the timeline to ", process->timeline_file, ": ",
                std::generic_category().message(open_error != 0 ? open_error : errno));
  }
}

void report_job() {
  const std::optional<Error> error = attempt([] {
    if (!process) return;
    while (!process->open.empty()) sum_up(window_of((*process->open.begin())->win));
    Mail mail;
    mail.open(MPI_COMM_WORLD);
    Profile job;
    collect(mail, std::exchange(process->profile, {}).message(), [&](const std::string& rows) { job.add(rows); });
    const ompi::Communicator ranks(mail.comm());
    if (ranks.rank() == 0) print(job, ranks.size());
    // A spawned job would write over its parent's file.
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) write_timeline(mail);
  });
  if (error) trace::line("cannot gather the profile: ", error->what());
}

template <auto Call, CallKind Kind, class... Arguments>
int timed(Arguments... arguments) {
  current_call = Kind;
  const int error = (inner.*Call)(arguments...);
  current_call = CallKind::operation;
  return error;
}

struct Items {
  uint64_t bytes() const { return count > 0 ? bytes_of(farside_type_size(type), count) : 0; }

  farside_count count;
  MPI_Datatype type;
};
constexpr Items kNone{0, nullptr};

// After the call, which has checked the arguments.
int count(int error, MPI_Win win, int rank, Items sent, std::optional<Items> fetched = {}) {
  if (error != MPI_SUCCESS) return error;
  if (is_monitored.load(std::memory_order_relaxed)) {
    farside_monitor(win, rank, sent.bytes(), false);
    if (fetched) farside_monitor(win, rank, fetched->bytes(), true);
  }
  if (ProfiledWindow* window = window_of(win).profiled.get()) {
    const auto add = [&](std::atomic<uint64_t>& sum, uint64_t more) {
      window->is_threaded ? void(sum += more)
                          : sum.store(sum.load(std::memory_order_relaxed) + more, std::memory_order_relaxed);
    };
    add(window->operations, 1);
    add(window->bytes, fetched.value_or(sent).bytes());
  }
  return error;
}

#define ITEMS(name) (Items{name##_count, name##_type})
#define OPERANDS (op == MPI_NO_OP ? kNone : ITEMS(origin))

farside_calls outer_calls() {
  farside_calls calls{};
  calls.put = [](FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
    return count(inner.put(ORIGIN, TARGET, win), win, rank, ITEMS(origin));
  };
  calls.rput = [](FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
    return count(inner.rput(ORIGIN, TARGET, win, request), win, rank, ITEMS(origin));
  };
  calls.get = [](FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
    return count(inner.get(ORIGIN, TARGET, win), win, rank, kNone, ITEMS(target));
  };
  calls.rget = [](FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
    return count(inner.rget(ORIGIN, TARGET, win, request), win, rank, kNone, ITEMS(target));
  };
  calls.accumulate = [](FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
    return count(inner.accumulate(ORIGIN, TARGET, op, win), win, rank, OPERANDS);
  };
  calls.raccumulate = [](FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
    return count(inner.raccumulate(ORIGIN, TARGET, op, win, request), win, rank, OPERANDS);
  };
  calls.get_accumulate = [](FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
    return count(inner.get_accumulate(ORIGIN, RESULT, TARGET, op, win), win, rank, OPERANDS, ITEMS(target));
  };
  calls.rget_accumulate = [](FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                             MPI_Request* request) {
    return count(inner.rget_accumulate(ORIGIN, RESULT, TARGET, op, win, request), win, rank, OPERANDS, ITEMS(target));
  };
  calls.fetch_and_op = [](const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                          MPI_Op op, MPI_Win win) {
    return count(inner.fetch_and_op(origin, result, type, rank, displacement, op, win), win, rank, {1, type},
                 Items{1, type});
  };
  calls.compare_and_swap = [](const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                              MPI_Aint displacement, MPI_Win win) {
    return count(inner.compare_and_swap(origin, expected, result, type, rank, displacement, win), win, rank, {1, type},
                 Items{1, type});
  };

#define FARSIDE_TIME(call, kind) calls.call = timed<&farside_calls::call, CallKind::kind>
  FARSIDE_TIME(flush, flush);
  FARSIDE_TIME(flush_all, flush);
  FARSIDE_TIME(flush_local, flush);
  FARSIDE_TIME(flush_local_all, flush);
  FARSIDE_TIME(lock, lock);
  FARSIDE_TIME(lock_all, lock);
  FARSIDE_TIME(unlock, unlock);
  FARSIDE_TIME(unlock_all, unlock);
  FARSIDE_TIME(fence, fence);
  FARSIDE_TIME(start, start);
  FARSIDE_TIME(complete, complete);
  FARSIDE_TIME(wait, wait);
  FARSIDE_TIME(free, free);
  return calls;
}

}  // namespace

void begin() {
  if (!farside_wants_profile()) return;
  process = new Process;
  farside_call_at_finalize(report_job);
}

// What is left was made under sessions, which have no common end.
void end() {
  if (process && !process->profile.is_empty()) attempt([] { print(process->profile, 1); });
  delete std::exchange(process, nullptr);
}

void note_query() {
  if (process) queried_at = Clock::now();
}

std::shared_ptr<ProfiledWindow> prepare(MPI_Win win, MPI_Comm comm, Flavor flavor) {
  constexpr std::array kCalls{"MPI_Win_allocate", "MPI_Win_allocate_shared", "MPI_Win_create",
                              "MPI_Win_create_dynamic"};
  std::shared_ptr<ProfiledWindow> window;
  agree(ompi::Communicator(comm), [&] {
    window.reset(new ProfiledWindow{win, caller_of(kCalls[static_cast<size_t>(flavor)])});
  });
  return window;
}

void wrap_calls(MPI_Win win) {
  ProfiledWindow* window = window_of(win).profiled.get();
  is_monitored = farside_find_monitoring();
  if (!window && !is_monitored) return;
  static const farside_calls outer = outer_calls();
  farside_wrap_calls(win, &outer, &inner);
  if (!window) return;
  window_of(win).observe([&](Observer& observer) {
    observer.start_timing([window](const Observer::Waited& wait) { note_wait(*window, current_call, wait); });
    attempt([&] { note_wait(*window, CallKind::create, {queried_at, Clock::now(), -1, false}); });
  });
  const std::lock_guard guard(process->mutex);
  attempt([&] { process->open.insert(window); });
}

void sum_up(Window& window) {
  ProfiledWindow* profiled = window.profiled.get();
  if (!profiled) return;
  window.observe([&](Observer& observer) {
    const std::lock_guard guard(process->mutex);
    if (process->open.erase(profiled) == 0) return;
    attempt([&] {
      Usage& usage = profiled->usage;
      usage.counts = {profiled->operations,
                      profiled->bytes,
                      observer.total(Counter::round_trips),
                      observer.total(Counter::lock_waits),
                      observer.has_private_neighbours() ? profiled->operations.load() : 0,
                      window.team().rank() == 0 ? 1U : 0U};
      process->profile.add(*profiled->title = observer.title(), profiled->maker, usage);
    });
  });
}

}  // namespace profile
}  // namespace farside

void farside_start_timing(MPI_Win win) {
  farside::window_of(win).observe([](farside::Observer& observer) { observer.start_timing({}); });
}

uint64_t farside_read_waited(MPI_Win win, int route) {
  return farside::window_of(win).observe(
      [&](const farside::Observer& observer) { return observer.nanoseconds_waited(static_cast<size_t>(route)); });
}
