// The calls of a window under osc_farside_strict.
#include "osc/ompi/strict.hpp"

#include "common/trace.hpp"
#include "osc/ompi/checked_window.hpp"
#include "osc/ompi/device_calls.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/tools.h"

namespace farside::strict {
namespace {

farside_calls inner;

// A data call may make two operations.
struct DataCall {
  const Caller* caller = nullptr;
  std::vector<uint64_t> serials{};
};
thread_local DataCall* data_call = nullptr;

// The program's request completes in a later poll than the operation's own, after the result is delivered.
struct Relay {
  MPI_Request own;
  MPI_Request programs;
  std::weak_ptr<CheckedWindow> window;
  int target;
  std::vector<uint64_t> serials;
};
struct Relays {
  std::mutex mutex;
  std::list<Relay> waiting;
  std::atomic<bool> has_any{false};
  bool is_polling = false;
};
Relays relays;

int poll_relays() {
  if (!relays.has_any.load(std::memory_order_relaxed)) return 0;
  const std::unique_lock turn(relays.mutex, std::try_to_lock);
  if (!turn) return 0;
  const size_t finished = relays.waiting.remove_if([](const Relay& relay) {
    size_t bytes = 0;
    int error = MPI_SUCCESS;
    if (!farside_test(relay.own, &bytes, &error)) return false;
    const std::optional<Error> failure = attempt([&] {
      const std::shared_ptr<CheckedWindow> window = relay.window.lock();
      const std::lock_guard guard(checks().mutex);
      for (const uint64_t serial : relay.serials) {
        if (window) window->complete({relay.target, {serial, serial + 1}}, Level::local, "a wait or test");
      }
    });
    farside_complete_request(relay.programs, failure ? error_class(failure->fault()) : error);
    return true;
  });
  relays.has_any = !relays.waiting.empty();
  return static_cast<int>(finished);
}

CheckedWindow& checked(MPI_Win win) { return *window_of(win).checked; }

// What has been issued so far. Other threads may add more while a call waits.
Selection issued_to(std::optional<int> target) {
  const std::lock_guard guard(checks().mutex);
  return {target, {0, checks().next_serial}};
}

// A target's refusal is reported by a call that has otherwise done its work.
bool has_synchronised(int error) { return error == MPI_SUCCESS || error == MPI_ERR_RMA_RANGE; }

// Runs the step if the call has done its work.
template <class Step>
int after(int error, MPI_Win win, const char* call, Step step) {
  if (!has_synchronised(error)) return error;
  const int own_error = guarded(win, call, [&](Window& window) { step(*window.checked); });
  return error != MPI_SUCCESS ? error : own_error;
}

template <class Step>
int note(int error, MPI_Win win, const char* call, Step step) {
  return after(error, win, call, [&](CheckedWindow& window) {
    const std::lock_guard guard(checks().mutex);
    step(window);
  });
}

template <class Call>
int flush(const char* name, MPI_Win win, std::optional<int> target, Level level, Call call) {
  if (target && *target < 0) return call();
  const Selection issued = issued_to(target);
  return note(call(), win, name, [&](CheckedWindow& window) { window.complete(issued, level, name); });
}

template <class Call>
int unlock(const char* name, MPI_Win win, std::optional<int> target, Call call) {
  return note(flush(name, win, target, Level::remote, call), win, name,
              [&](CheckedWindow& window) { window.note_unlock(target); });
}

int note_contact(int error, MPI_Win win, const char* call) {
  return note(error, win, call, [](CheckedWindow&) { checks().note_contact(); });
}

int free_window(MPI_Win win) {
  if (farside_is_finalizing()) return inner.free(win);
  const std::shared_ptr<CheckedWindow> window = window_of(win).checked;
  if (const int error = guarded(win, "MPI_Win_free", [&](Window&) { window->set_freeing(true); })) return error;
  if (const int error = inner.free(win)) return window->set_freeing(false), error;
  // The window is gone whatever happens here.
  if (const std::optional<Error> error = attempt([&] { window->after_free(); }))
    trace::line("strict: MPI_Win_free failed: ", error->what());
  return MPI_SUCCESS;
}

// Returns the operation's own request, if it is to have one.
MPI_Request issue(MPI_Win win, int rank, MPI_Aint displacement, Operation operation, bool has_request,
                  Buffers::Loan& loan) {
  CheckedWindow& window = checked(win);
  const Caller& caller = *data_call->caller;
  MPI_Request own = nullptr;
  // A device's buffers are complete at once.
  if (!farside_has_accelerator() || !try_staged(win, rank, displacement, operation, has_request ? &own : nullptr)) {
    if (operation.bytes > 0) {
      const std::lock_guard guard(checks().mutex);
      loan = checks().buffers.borrow(window, operation, caller, window.rank);
    }
    if (has_request) {
      own = general::begin(win, rank, displacement, operation);
    } else {
      window_of(win).perform(rank, displacement, operation);
    }
  }
  if (operation.bytes == 0) return own;

  const uint64_t start = static_cast<uint64_t>(displacement) * window_of(win).unit_of(rank);
  const std::lock_guard guard(checks().mutex);
  const uint64_t serial = data_call->serials.emplace_back(checks().next_serial++);
  checks().buffers.watch(window, rank, serial, data_call->serials.front(), loan);
  window.add(rank, serial, start, operation, caller);
  return own;
}

template <class Call>
int named(const char* name, Call call) {
  DataCall named;
  // Here, because each further frame makes unwinding slower.
  if (const std::optional<Error> error = attempt([&] { named.caller = &caller_of(name); }))
    return error_class(error->fault());
  DataCall* const outer = std::exchange(data_call, &named);
  const int error = call();
  data_call = outer;
  return error;
}

// None takes a fast path, since those would deliver at once.
#define FARSIDE_CHECK(call, name) \
  calls.call = [](auto... arguments) { return named(name, [&] { return general::call(arguments...); }); }

farside_calls outer_calls() {
  farside_calls calls{};
  FARSIDE_CHECK(put, "MPI_Put");
  FARSIDE_CHECK(get, "MPI_Get");
  FARSIDE_CHECK(accumulate, "MPI_Accumulate");
  FARSIDE_CHECK(get_accumulate, "MPI_Get_accumulate");
  FARSIDE_CHECK(rput, "MPI_Rput");
  FARSIDE_CHECK(rget, "MPI_Rget");
  FARSIDE_CHECK(raccumulate, "MPI_Raccumulate");
  FARSIDE_CHECK(rget_accumulate, "MPI_Rget_accumulate");
  FARSIDE_CHECK(fetch_and_op, "MPI_Fetch_and_op");
  FARSIDE_CHECK(compare_and_swap, "MPI_Compare_and_swap");

  calls.flush = [](int rank, MPI_Win win) {
    return flush("MPI_Win_flush", win, rank, Level::remote, [&] { return inner.flush(rank, win); });
  };
  calls.flush_local = [](int rank, MPI_Win win) {
    return flush("MPI_Win_flush_local", win, rank, Level::local, [&] { return inner.flush_local(rank, win); });
  };
  calls.flush_all = [](MPI_Win win) {
    return flush("MPI_Win_flush_all", win, {}, Level::remote, [&] { return inner.flush_all(win); });
  };
  calls.flush_local_all = [](MPI_Win win) {
    return flush("MPI_Win_flush_local_all", win, {}, Level::local, [&] { return inner.flush_local_all(win); });
  };
  calls.lock = [](int type, int rank, int assertion, MPI_Win win) {
    return note(inner.lock(type, rank, assertion, win), win, "MPI_Win_lock",
                [&](CheckedWindow& window) { window.note_lock(rank, type == MPI_LOCK_EXCLUSIVE); });
  };
  calls.lock_all = [](int assertion, MPI_Win win) {
    return note(inner.lock_all(assertion, win), win, "MPI_Win_lock_all",
                [](CheckedWindow& window) { window.note_lock(-1, false); });
  };
  calls.unlock = [](int rank, MPI_Win win) {
    return unlock("MPI_Win_unlock", win, rank, [&] { return inner.unlock(rank, win); });
  };
  calls.unlock_all = [](MPI_Win win) {
    return unlock("MPI_Win_unlock_all", win, {}, [&] { return inner.unlock_all(win); });
  };
  calls.sync = [](MPI_Win win) { return note_contact(inner.sync(win), win, "MPI_Win_sync"); };

  calls.fence = [](int assertion, MPI_Win win) {
    const Selection issued = issued_to({});
    return after(inner.fence(assertion, win), win, "MPI_Win_fence",
                 [&](CheckedWindow& window) { window.after_fence(issued); });
  };
  calls.start = [](MPI_Group group, int assertion, MPI_Win win) {
    return after(note_contact(inner.start(group, assertion, win), win, "MPI_Win_start"), win, "MPI_Win_start",
                 [&](CheckedWindow& window) { window.after_start(group); });
  };
  calls.complete = [](MPI_Win win) {
    const char* const name = "MPI_Win_complete";
    if (const int error = guarded(win, name, [](Window& window) { window.checked->before_complete(); })) return error;
    return note_contact(flush(name, win, {}, Level::remote, [&] { return inner.complete(win); }), win, name);
  };
  calls.post = [](MPI_Group group, int assertion, MPI_Win win) {
    return after(note_contact(inner.post(group, assertion, win), win, "MPI_Win_post"), win, "MPI_Win_post",
                 [&](CheckedWindow& window) { window.after_post(group); });
  };
  calls.wait = [](MPI_Win win) {
    return after(inner.wait(win), win, "MPI_Win_wait", [](CheckedWindow& window) { window.after_wait(); });
  };
  calls.test = [](MPI_Win win, int* flag) {
    return after(inner.test(win, flag), win, "MPI_Win_test", [&](CheckedWindow& window) {
      if (*flag) window.after_wait();
    });
  };

  calls.win_shared_query = [](MPI_Win win, int rank, size_t* size, int* unit, void* base) {
    return note(inner.win_shared_query(win, rank, size, unit, base), win, "MPI_Win_shared_query",
                [](CheckedWindow& window) { window.note_shared_memory(); });
  };
  calls.free = free_window;
  return calls;
}

}  // namespace

std::shared_ptr<CheckedWindow> prepare(MPI_Win win, MPI_Comm comm) {
  const ompi::Communicator ranks(comm);
  const bool sees_order = ranks.least(CheckedWindow::has_order_library() ? 1 : 0) == 1;
  std::unique_ptr<Mail> mail;
  std::shared_ptr<CheckedWindow> window;
  agree(ranks, [&] { mail = std::make_unique<Mail>(); });
  agree(ranks, [&] {
    mail->open(comm);
    window = std::make_shared<CheckedWindow>(win, comm, std::move(mail), sees_order);
  });
  return window;
}

void wrap_calls(MPI_Win win) {
  static const farside_calls outer = outer_calls();
  farside_wrap_calls(win, &outer, &inner);
  window_of(win).start_counting();
  const std::lock_guard guard(checks().mutex);
  checked(win).begin(window_of(win).token());
  if (window_of(win).flavor() == Flavor::allocate_shared) checked(win).note_shared_memory();
  if (!std::exchange(relays.is_polling, true)) farside_start_calling(poll_relays);
}

void perform(MPI_Win win, int rank, MPI_Aint displacement, const Operation& operation, MPI_Request* request) {
  Buffers::Loan loan;
  try {
    MPI_Request own = issue(win, rank, displacement, operation, request != nullptr, loan);
    if (!request) return;
    *request = general::new_request(win);
    const std::lock_guard guard(relays.mutex);
    relays.waiting.push_back({own, *request, window_of(win).checked, rank, data_call->serials});
    relays.has_any = true;
  } catch (...) {
    // Any other fault is bad input, for which nothing was issued.
    const Fault fault = current_error().fault();
    const std::lock_guard guard(checks().mutex);
    if (fault == Fault::no_memory || fault == Fault::other) checks().buffers.keep(loan);
    throw;
  }
}

void forget(MPI_Comm comm) {
  const std::lock_guard guard(checks().mutex);
  checks().circles.erase(comm);
}

void end() {
  if (std::exchange(relays.is_polling, false)) farside_stop_calling(poll_relays);
  relays.waiting.clear();
  const std::lock_guard guard(checks().mutex);
  checks().buffers = Buffers();
  checks().circles.clear();
}

}  // namespace farside::strict
