// The MPI_Win calls that move no data.
#include "osc/ompi/window_calls.hpp"

#include <memory_resource>

using namespace farside;

namespace {

template <class Call>
void with_members(MPI_Group group, Call call) {
  std::array<std::byte, 512> small;
  std::pmr::monotonic_buffer_resource memory(small.data(), small.size());
  std::pmr::vector<uint64_t> names(static_cast<size_t>(farside_group_size(group)), &memory);
  for (size_t i = 0; i < names.size(); ++i) names[i] = farside_group_member(group, static_cast<int>(i));
  call(names);
}

[[gnu::noinline]] int flush_in_full(int rank, MPI_Win win, Level level) noexcept {
  return guarded(win, "MPI_Win_flush", [&](Window& window) {
    if (rank != MPI_PROC_NULL) window.flush(rank, level);
    finish_flush(win, level);
  });
}

[[gnu::noinline]] int flush_all_in_full(MPI_Win win, Level level) noexcept {
  return guarded(win, "MPI_Win_flush_all", [&](Window& window) {
    window.flush_all(level);
    finish_flush(win, level);
  });
}

[[gnu::noinline]] int lock_in_full(int type, int rank, int assertion, MPI_Win win) noexcept {
  return guarded(win, "MPI_Win_lock", [&](Window& window) {
    window.lock(rank, (assertion & MPI_MODE_NOCHECK) == 0 ? std::optional(mode_of(type)) : std::nullopt);
  });
}

[[gnu::noinline]] int unlock_in_full(int rank, MPI_Win win) noexcept {
  return guarded(win, "MPI_Win_unlock", [&](Window& window) {
    window.unlock(rank);
    succeed_and_serve(win);
  });
}

int flush(int rank, MPI_Win win, Level level) {
  return epochs_of(win).flush_is_trivial(rank) ? finish_flush(win, level) : flush_in_full(rank, win, level);
}

int flush_all(MPI_Win win, Level level) {
  return epochs_of(win).flush_is_trivial() ? finish_flush(win, level) : flush_all_in_full(win, level);
}

}  // namespace

// Loads and stores reach a shared window too, and programs count on finding an accumulate there at once.
void farside_prepare_fast_paths(MPI_Win win, int flavor) {
  if (!farside_is_threaded() && flavor != MPI_WIN_FLAVOR_SHARED) epochs_of(win).bursts().start();
}

void farside_start_counting(MPI_Win win) { window_of(win).start_counting(); }

uint64_t farside_read_counter(MPI_Win win, int route, int counter) {
  return window_of(win).count(static_cast<size_t>(route), static_cast<Counter>(counter));
}

int farside_flush(int rank, MPI_Win win) { return flush(rank, win, Level::remote); }

int farside_flush_local(int rank, MPI_Win win) { return flush(rank, win, Level::local); }

int farside_flush_all(MPI_Win win) { return flush_all(win, Level::remote); }

int farside_flush_local_all(MPI_Win win) { return flush_all(win, Level::local); }

int farside_sync(MPI_Win win) {
  epochs_of(win).close_queue();
  window_of(win).sync();
  return succeed_and_serve(win);
}

[[gnu::flatten]] int farside_lock(int type, int rank, int assertion, MPI_Win win) {
  if (assertion == 0 && epochs_of(win).try_lock_first(rank, mode_of(type))) return MPI_SUCCESS;
  return lock_in_full(type, rank, assertion, win);
}

[[gnu::flatten]] int farside_unlock(int rank, MPI_Win win) {
  return epochs_of(win).try_unlock_last(rank) ? succeed_and_serve(win) : unlock_in_full(rank, win);
}

int farside_lock_all(int assertion, MPI_Win win) {
  if (epochs_of(win).try_lock_all((assertion & MPI_MODE_NOCHECK) == 0)) return MPI_SUCCESS;
  return guarded(win, "MPI_Win_lock_all",
                 [&](Window& window) { window.lock_all((assertion & MPI_MODE_NOCHECK) == 0); });
}

int farside_unlock_all(MPI_Win win) {
  if (epochs_of(win).try_unlock_all()) return succeed_and_serve(win);
  return guarded(win, "MPI_Win_unlock_all", [&](Window& window) {
    window.unlock_all();
    succeed_and_serve(win);
  });
}

int farside_fence(int assertion, MPI_Win win) {
  return guarded(win, "MPI_Win_fence", [&](Window& window) {
    window.fence((assertion & MPI_MODE_NOPRECEDE) != 0, (assertion & MPI_MODE_NOSUCCEED) != 0);
  });
}

// Posting sends no message, so the assertions of these two have nothing to save.
int farside_post(MPI_Group group, int /*assertion*/, MPI_Win win) {
  return guarded(win, "MPI_Win_post",
                 [&](Window& window) { with_members(group, [&](const auto& names) { window.post(names); }); });
}

int farside_start(MPI_Group group, int /*assertion*/, MPI_Win win) {
  return guarded(win, "MPI_Win_start",
                 [&](Window& window) { with_members(group, [&](const auto& names) { window.start(names); }); });
}

int farside_complete(MPI_Win win) {
  return guarded(win, "MPI_Win_complete", [](Window& window) { window.complete(); });
}

int farside_wait(MPI_Win win) {
  return guarded(win, "MPI_Win_wait", [](Window& window) { window.wait(); });
}

int farside_win_test(MPI_Win win, int* flag) {
  return guarded(win, "MPI_Win_test", [&](Window& window) { *flag = window.test(); });
}

int farside_attach(MPI_Win win, void* base, size_t size) {
  return guarded(win, "MPI_Win_attach", [&](Window& window) { window.attach(base, static_cast<int64_t>(size)); });
}

int farside_detach(MPI_Win win, const void* base) {
  return guarded(win, "MPI_Win_detach", [&](Window& window) { window.detach(base); });
}

int farside_shared_query(MPI_Win win, int rank, size_t* size, int* unit, void* base) {
  *size = 0;
  return guarded(win, "MPI_Win_shared_query", [&](Window& window) {
    const SharedView view = window.shared_query(rank == MPI_PROC_NULL ? std::nullopt : std::optional(rank));
    *size = view.size;
    *unit = static_cast<int>(view.unit);
    *static_cast<void**>(base) = view.memory;
  });
}
