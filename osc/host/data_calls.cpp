// MPI_Put, MPI_Get and the atomics. Each first tries the fast path: one predefined type on all sides, and mapped memory.
// Whatever that does not take, bad input included, goes to Window::perform.
#include <mutex>

#include "osc/host/errors.hpp"
#include "osc/host/types.hpp"

namespace farside {
namespace {

struct Items {
  const void* address;
  int count;
  MPI_Datatype type;

  Buffer buffer() const { return {static_cast<std::byte*>(const_cast<void*>(address)), layout_of(type, count)}; }
};

struct Target {
  int rank;
  MPI_Aint displacement;
  int count;
  MPI_Datatype type;

  bool matches(Items items) const { return items.type == type && items.count == count; }
  // Zero, or more than any window holds, unless the type is predefined and dense.
  uint64_t dense_bytes() const { return farside_dense_size(type) * static_cast<uint64_t>(count); }
};

std::byte* bytes_at(const void* address) { return static_cast<std::byte*>(const_cast<void*>(address)); }

// ---- The fast path ----

[[gnu::always_inline]] inline bool try_copy(MPI_Win win, Action action, Items local, Target target) {
  if (!target.matches(local)) return false;
  const uint64_t bytes = target.dense_bytes();
  std::byte* memory = nullptr;
  if (!window_of(win).locate(target.rank, target.displacement, bytes, memory)) return false;
  if (action == Action::put) {
    copy_bytes(memory, bytes_at(local.address), bytes);
  } else {
    copy_bytes(bytes_at(local.address), memory, bytes);
  }
  return true;
}

// `result` may be null.
[[gnu::always_inline]] inline bool try_accumulate(MPI_Win win, const void* origin, void* result, Target target, MPI_Op op) {
  const unsigned index = farside_op_index(op);
  const uint64_t bytes = target.dense_bytes();
  std::byte* memory = nullptr;
  const Shortcut* shortcut = window_of(win).locate(target.rank, target.displacement, bytes, memory);
  if (!shortcut || index >= kOps || bytes > kLeastGranularity) return false;
  const auto kernel = reducer_for(static_cast<Op>(index), named_element(target.type)).dense;
  if (!kernel) return false;
  const std::lock_guard guard(*shortcut->accumulate_lock);
  if (result) copy_bytes(bytes_at(result), memory, bytes);
  kernel(memory, bytes_at(origin), bytes);
  return true;
}

[[gnu::always_inline]] inline bool try_get_accumulate(MPI_Win win, Items origin, Items result, Target target, MPI_Op op) {
  return target.matches(result) && (target.matches(origin) || op == MPI_NO_OP) &&
         try_accumulate(win, origin.address, bytes_at(result.address), target, op);
}

// ---- The general path ----

void require_fit(const char* from, uint64_t bytes, const char* into, uint64_t room) {
  if (bytes > room) fail(Fault::truncate, "the ", bytes, " bytes of the ", from, " do not fit the ", room, " of the ", into);
}

// Bytes and mixtures match anything, as programs expect of MPI_REPLACE and MPI_NO_OP.
Element common_element(Element a, Element b, Op op) {
  if (a == b) return a;
  const auto is_raw = [](Element element) { return size_of(element) == 1; };
  if ((op != Op::replace && op != Op::no_op) || (!is_raw(a) && !is_raw(b))) {
    fail(Fault::type, "the datatypes of an accumulate must be made of the same predefined type");
  }
  return Element::opaque;
}

void perform(MPI_Win win, Target target, Operation& operation, MPI_Request* request) {
  Window& window = window_of(win);
  if (!request) {
    window.perform(target.rank, target.displacement, operation);
    return;
  }
  MPI_Request made = farside_new_request(win);
  if (!made) throw std::bad_alloc();
  operation.request = reinterpret_cast<Request*>(made);
  try {
    if (!window.perform(target.rank, target.displacement, operation)) farside_complete_request(made, MPI_SUCCESS);
  } catch (...) {
    farside_complete_request(made, MPI_SUCCESS);
    farside_abandon(made);
    throw;
  }
  *request = made;
}

[[gnu::noinline]] int put(const void* origin, int count, MPI_Datatype type, int rank, MPI_Aint displacement,
                          int target_count, MPI_Datatype target_type, MPI_Win win, MPI_Request* request) noexcept {
  return guarded(win, "MPI_Put", [&](Window&) {
    Operation operation{.action = Action::put,
                        .target = layout_of(target_type, target_count),
                        .origin = Items{origin, count, type}.buffer()};
    operation.bytes = operation.origin.layout.bytes();
    require_fit("origin", operation.bytes, "target", operation.target.bytes());
    perform(win, {rank, displacement, target_count, target_type}, operation, request);
  });
}

[[gnu::noinline]] int get(void* origin, int count, MPI_Datatype type, int rank, MPI_Aint displacement, int target_count,
                          MPI_Datatype target_type, MPI_Win win, MPI_Request* request) noexcept {
  return guarded(win, "MPI_Get", [&](Window& window) {
    Operation operation{.action = Action::get,
                        .target = layout_of(target_type, target_count),
                        .result = Items{origin, count, type}.buffer()};
    operation.bytes = operation.target.bytes();
    require_fit("target", operation.bytes, "origin", operation.result.layout.bytes());
    perform(win, {rank, displacement, target_count, target_type}, operation, request);
    if (request) succeed_and_serve(window);
  });
}

// Without `result`, a plain accumulate.
void accumulate(MPI_Win win, Items origin, const Items* result, Target target, MPI_Op op, MPI_Request* request) {
  const unsigned index = farside_op_index(op);
  if (index >= kOps) fail(Fault::op, "one-sided operations take only the predefined ops");
  Operation operation{.action = result ? Action::fetch_accumulate : Action::accumulate,
                      .op = static_cast<Op>(index),
                      .target = layout_of(target.type, target.count)};
  const uint64_t target_bytes = operation.target.bytes();
  if (target_bytes > 0) operation.element = element_of(target.type);
  const auto take = [&](Items items) {
    Buffer buffer = items.buffer();
    if (target_bytes > 0 && buffer.layout.bytes() > 0 && items.type != target.type) {
      operation.element = common_element(operation.element, element_of(items.type), operation.op);
    }
    return buffer;
  };
  if (operation.op != Op::no_op) operation.origin = take(origin);
  if (result) operation.result = take(*result);
  operation.bytes = operation.op == Op::no_op && result ? target_bytes : operation.origin.layout.bytes();
  require_fit("origin", operation.bytes, "target", target_bytes);
  if (result) require_fit("target", target_bytes, "result", operation.result.layout.bytes());
  if (target_bytes > 0 && !is_defined(operation.op, operation.element)) {
    fail(Fault::op, "the op is not defined for the datatype");
  }

  // All of the target is fetched, even if the origin covers only its beginning.
  if (result && operation.bytes < target_bytes) {
    Operation fetch = operation;
    fetch.op = Op::no_op;
    fetch.bytes = target_bytes;
    perform(win, target, fetch, operation.bytes == 0 ? request : nullptr);
    if (operation.bytes == 0) return;
  }
  perform(win, target, operation, request);
}

[[gnu::noinline]] int accumulate(const char* call, MPI_Win win, Items origin, const Items* result, Target target,
                                 MPI_Op op, MPI_Request* request) noexcept {
  return guarded(win, call, [&](Window& window) {
    accumulate(win, origin, result, target, op, request);
    if (result) succeed_and_serve(window);
  });
}

[[gnu::noinline]] int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                                   MPI_Op op, MPI_Win win) noexcept {
  return guarded(win, "MPI_Fetch_and_op", [&](Window& window) {
    if (!farside_is_predefined(type)) fail(Fault::type, "the datatype must be predefined");
    const Items fetched{result, 1, type};
    accumulate(win, {origin, 1, type}, &fetched, {rank, displacement, 1, type}, op, nullptr);
    succeed_and_serve(window);
  });
}

[[gnu::noinline]] int swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                           MPI_Aint displacement, MPI_Win win) noexcept {
  return guarded(win, "MPI_Compare_and_swap", [&](Window& window) {
    const Element element = farside_is_predefined(type) ? element_of(type) : Element::opaque;
    if (!can_compare_and_swap(element)) fail(Fault::type, "the datatype must be a predefined integer, logical or byte");
    const Layout one(size_of(element));
    window.perform(rank, displacement,
                   {Action::compare_swap, Op::replace, element, one, {bytes_at(origin), one}, {bytes_at(result), one},
                    bytes_at(expected), one.bytes()});
    succeed_and_serve(window);
  });
}

int finished(MPI_Win win, MPI_Request* request) {
  *request = farside_finished_request();
  return succeed_and_serve(window_of(win));
}

}  // namespace
}  // namespace farside

using namespace farside;

int farside_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  const Target target{rank, displacement, target_count, target_type};
  if (try_copy(win, Action::put, {origin, origin_count, origin_type}, target)) return MPI_SUCCESS;
  return put(origin, origin_count, origin_type, rank, displacement, target_count, target_type, win, nullptr);
}

int farside_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  const Target target{rank, displacement, target_count, target_type};
  if (try_copy(win, Action::get, {origin, origin_count, origin_type}, target)) return MPI_SUCCESS;
  return get(origin, origin_count, origin_type, rank, displacement, target_count, target_type, win, nullptr);
}

int farside_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  const Target target{rank, displacement, target_count, target_type};
  if (try_copy(win, Action::put, {origin, origin_count, origin_type}, target)) return finished(win, request);
  return put(origin, origin_count, origin_type, rank, displacement, target_count, target_type, win, request);
}

int farside_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  const Target target{rank, displacement, target_count, target_type};
  if (try_copy(win, Action::get, {origin, origin_count, origin_type}, target)) return finished(win, request);
  return get(origin, origin_count, origin_type, rank, displacement, target_count, target_type, win, request);
}

int farside_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  const Items operands{origin, origin_count, origin_type};
  const Target target{rank, displacement, target_count, target_type};
  if (target.matches(operands) && try_accumulate(win, origin, nullptr, target, op)) return MPI_SUCCESS;
  return accumulate("MPI_Accumulate", win, operands, nullptr, target, op, nullptr);
}

int farside_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  const Items operands{origin, origin_count, origin_type};
  const Target target{rank, displacement, target_count, target_type};
  if (target.matches(operands) && try_accumulate(win, origin, nullptr, target, op)) return finished(win, request);
  return accumulate("MPI_Raccumulate", win, operands, nullptr, target, op, request);
}

int farside_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  const Items operands{origin, origin_count, origin_type};
  const Target target{rank, displacement, target_count, target_type};
  if (try_get_accumulate(win, operands, {result, result_count, result_type}, target, op)) {
    return succeed_and_serve(window_of(win));
  }
  const Items fetched{result, result_count, result_type};
  return accumulate("MPI_Get_accumulate", win, operands, &fetched, target, op, nullptr);
}

int farside_rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                            MPI_Request* request) {
  const Items operands{origin, origin_count, origin_type};
  const Target target{rank, displacement, target_count, target_type};
  if (try_get_accumulate(win, operands, {result, result_count, result_type}, target, op)) return finished(win, request);
  const Items fetched{result, result_count, result_type};
  return accumulate("MPI_Rget_accumulate", win, operands, &fetched, target, op, request);
}

int farside_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                         MPI_Op op, MPI_Win win) {
  if (try_accumulate(win, origin, result, {rank, displacement, 1, type}, op)) return succeed_and_serve(window_of(win));
  return fetch_and_op(origin, result, type, rank, displacement, op, win);
}

int farside_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                             MPI_Aint displacement, MPI_Win win) {
  const uint64_t bytes = farside_dense_size(type);
  std::byte* memory = nullptr;
  const Shortcut* shortcut = window_of(win).locate(rank, displacement, bytes, memory);
  if (!shortcut || !can_compare_and_swap(named_element(type))) {
    return swap(origin, expected, result, type, rank, displacement, win);
  }
  {
    const std::lock_guard guard(*shortcut->accumulate_lock);
    compare_and_swap(memory, bytes_at(origin), bytes_at(expected), bytes_at(result), bytes);
  }
  return succeed_and_serve(window_of(win));
}
