// What lives from MPI_Init to MPI_Finalize, and the making and freeing of windows.
#include <mutex>
#include <unordered_map>

#include "common/trace.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/parameters.h"
#include "osc/ompi/profile.hpp"
#include "osc/ompi/read_settings.hpp"
#include "osc/ompi/strict.hpp"
#include "osc/ompi/types.hpp"
#include "osc/setup/tune.hpp"

namespace farside {
namespace {

struct Process {
  std::mutex mutex;
  Ref<Engine> engine;
  // An attribute on the communicator tells us when to forget its team.
  std::unordered_map<MPI_Comm, Ref<Team>> teams;
  int team_keyval = MPI_KEYVAL_INVALID;
  // Left open at MPI_Finalize. They go after the btls, which may still hold their messages.
  std::vector<std::unique_ptr<Window>> abandoned;
  std::string abandoned_titles;  // Of those in which this process is rank 0.
};

// Not a static object: a program that exits without MPI_Finalize must not run its destructors.
Process* process = nullptr;
std::atomic<Engine*> polled_engine{nullptr};

int forget_team(MPI_Comm comm, int, void*, void*) {
  if (!process) return MPI_SUCCESS;
  std::unique_lock guard(process->mutex);
  const auto forgotten = process->teams.extract(comm);
  guard.unlock();
  if (farside_parameters.strict) strict::forget(comm);
  return MPI_SUCCESS;
}

// Also makes the place for the communicator's team.
Ref<Engine> open_engine_for(MPI_Comm comm) {
  std::unique_lock guard(process->mutex);
  if (!process->engine) {
    thresholds = tuned(farside_tune ? farside_tune : "");
    process->engine = make_ref<Engine>(read_settings());
    start_compiling_types();
    for (const Hints::Key key : Hints::kKeys) farside_declare_info(key.name, key.initial);
    polled_engine = process->engine.get();
    farside_start_polling();
  }
  if (process->team_keyval == MPI_KEYVAL_INVALID) {
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget_team, &process->team_keyval, nullptr);
  }
  const bool is_new = process->teams.try_emplace(comm).second;
  guard.unlock();
  if (is_new) PMPI_Comm_set_attr(comm, process->team_keyval, nullptr);
  return process->engine;
}

Ref<Team> known_team(MPI_Comm comm) {
  const std::lock_guard guard(process->mutex);
  const auto known = process->teams.find(comm);
  return known != process->teams.end() ? known->second : Ref<Team>();
}

// Collective the first time.
Ref<Team> team_of(MPI_Comm comm) {
  if (Ref<Team> known = known_team(comm)) return known;
  Ref<Team> team = Team::gather(ompi::Communicator(comm), [comm] { return open_engine_for(comm); });
  const std::lock_guard guard(process->mutex);
  return process->teams.at(comm) = team;
}

bool errors_are_fatal(MPI_Comm comm) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Comm_get_errhandler(comm, &handler);
  const bool fatal = is_fatal(handler);
  PMPI_Errhandler_free(&handler);
  return fatal;
}

Flavor flavor_of(int flavor) {
  switch (flavor) {
    case MPI_WIN_FLAVOR_ALLOCATE:
      return Flavor::allocate;
    case MPI_WIN_FLAVOR_SHARED:
      return Flavor::allocate_shared;
    case MPI_WIN_FLAVOR_CREATE:
      return Flavor::create;
    default:
      return Flavor::dynamic;
  }
}

// Returns whether the step has taken the hint.
template <class Step>
bool take_hint(const char* key, Step step) {
  const std::optional<Error> error = attempt(step);
  if (error) attempt([&] { warn_once(key, text("a window ignores a hint: ", error->what())); });
  return !error;
}

Hints read_hints(MPI_Win win) {
  Hints hints;
  std::array<char, MPI_MAX_INFO_VAL + 1> value;
  for (size_t i = 0; i < Hints::kKeys.size(); ++i) {
    const char* key = Hints::kKeys[i].name;
    hints.given[i] = farside_read_info(win, key, value.data(), value.size()) &&
                     take_hint(key, [&] { hints.set(key, value.data()); });
  }
  return hints;
}

}  // namespace
}  // namespace farside

using namespace farside;

void farside_on_init() {
  process = new Process;
  trace::set_rank(farside_job_rank());
  load_named_types();
  general::has_detours = farside_has_accelerator() || farside_parameters.strict;
  profile::begin();
  try {
    read_topics();  // MPI_Alloc_mem may come before any window.
  } catch (const Error&) {
    return;  // The first window reports it, on all ranks.
  }
}

void farside_on_finalize() {
  std::unique_ptr<Process> ending(std::exchange(process, nullptr));
  if (ending->engine) {
    farside_stop_polling();
    polled_engine = nullptr;
    ending->engine->stop_thread();
    for (const auto& window : ending->abandoned) window->team().network().shut_down();
    ending->teams.clear();
    ending->engine->shut_down();
  }
  if (!ending->abandoned_titles.empty())
    trace::line("MPI_Finalize closes what the program has not freed: ", ending->abandoned_titles);
  ending.reset();
  if (farside_parameters.strict) strict::end();
  profile::end();
  drop_compiled_types();
  ledger::report_leaks();
}

int farside_on_progress() {
  Engine* engine = polled_engine.load(std::memory_order_acquire);
  return engine ? engine->poll_for_ompi() : 0;
}

bool farside_can_serve(MPI_Comm comm, int flavor) {
  profile::note_query();
  try {
    if (!known_team(comm) && ompi::Communicator(comm).least(farside_only_ucx_knows_devices() ? 0 : 1) == 0) {
      if (trace::enabled(trace::Topic::windows))
        trace::line(
            "a window is left to the stock components, because only UCX would recognise the program's GPU memory");
      return false;
    }
    // osc/sm may still be able to share memory where Farside cannot.
    return flavor != MPI_WIN_FLAVOR_SHARED || team_of(comm)->shares_memory();
  } catch (...) {
    return true;  // Creating the window will fail in the same way, and say why.
  }
}

size_t farside_tail_size(MPI_Comm comm) {
  return sizeof(ModuleTail) + Epochs::size_for(static_cast<size_t>(ompi::Communicator(comm).size()));
}

int farside_on_create(MPI_Win win, void** base, size_t size, int unit, MPI_Comm comm, int flavor, void* tail) {
  const ompi::Communicator communicator(comm);
  try {
    const WindowRequest request{.flavor = flavor_of(flavor),
                                .base = flavor == MPI_WIN_FLAVOR_CREATE ? static_cast<std::byte*>(*base) : nullptr,
                                .size = size,
                                .unit = unit,
                                .threaded = farside_is_threaded(),
                                .name = farside_window_name(win),
                                .epochs = tail ? static_cast<ModuleTail*>(tail) + 1 : nullptr,
                                .read_hints = [&] { return read_hints(win); },
                                .forgive = [win](Slip slip) { return forgive(win, slip); }};
    const Ref<Team> team = team_of(comm);
    const Settings& settings = team->engine().settings();
    auto checked = settings.strict ? strict::prepare(win, comm) : nullptr;
    auto profiled = settings.profile ? profile::prepare(win, comm, request.flavor) : nullptr;
    Window* window = Window::create(team, communicator, request).release();
    window->checked = std::move(checked);
    window->profiled = std::move(profiled);
    static_cast<ModuleTail*>(tail)->window = window;
    if (base) *base = window->base();
    return MPI_SUCCESS;
  } catch (...) {
    // Open MPI turns most classes into MPI_ERR_WIN, so the reason is always printed: by each rank that may abort first.
    const Error error = current_error();
    if (communicator.rank() == 0 || errors_are_fatal(comm)) trace::line("cannot create a window: ", error.what());
    return error_class(error.fault());
  }
}

void farside_on_created(MPI_Win win) {
  const Hints& hints = window_of(win).hints();
  for (size_t i = 0; i < Hints::kKeys.size(); ++i) {
    farside_subscribe(win, Hints::kKeys[i].name, hints.given[i] ? nullptr : Hints::kKeys[i].initial);
  }
  if (window_of(win).checked) strict::wrap_calls(win);
  profile::wrap_calls(win);
}

bool farside_on_info(MPI_Win win, const char* key, const char* value) {
  return take_hint(key, [&] { window_of(win).set_hint(key, value); });
}

int farside_on_free(MPI_Win win) {
  return guarded(win, "MPI_Win_free", [](Window& window) {
    // Ranks abandon their windows in different orders, so closing them together could deadlock.
    if (farside_is_finalizing()) {
      if (window.team().rank() == 0)
        process->abandoned_titles += text(process->abandoned_titles.empty() ? "" : ", ", window.observer().title());
      window.team().engine().stop_thread();
      profile::sum_up(window);
      window.abandon();
      process->abandoned.emplace_back(&window);
      return;
    }
    window.close();
    profile::sum_up(window);
    delete &window;
  });
}
