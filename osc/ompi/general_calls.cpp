#include "osc/ompi/general_calls.hpp"

#include "osc/ompi/device_calls.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/ompi/strict.hpp"
#include "osc/ompi/types.hpp"

namespace farside::general {
namespace {

struct Items {
  const void* address;
  farside_count count;
  MPI_Datatype type;

  Buffer buffer() const {
    return {bytes_at(address), [this] { return layout_of(type, count); }};
  }
};
constexpr Items kNone{nullptr, 0, nullptr};

struct Target {
  int rank;
  MPI_Aint displacement;
  farside_count count;
  MPI_Datatype type;
};

[[gnu::always_inline]] inline Operation describe(Action action, Op op, const Target& target, const Items& origin,
                                                 const Items& result) {
  return {action, op, [&] { return layout_of(target.type, target.count); }, [&] { return origin.buffer(); },
          [&] { return result.buffer(); }};
}

void require_fit(const char* from, uint64_t bytes, const char* into, uint64_t room) {
  if (bytes > room)
    fail(Fault::truncate, "the ", bytes, " bytes of the ", from, " do not fit the ", room, " of the ", into);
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

void perform(MPI_Win win, const Target& target, Operation& operation, MPI_Request* request) {
  if (has_detours) [[unlikely]] {
    if (window_of(win).checked) return strict::perform(win, target.rank, target.displacement, operation, request);
    if (try_staged(win, target.rank, target.displacement, operation, request)) return;
  }
  if (request) {
    *request = begin(win, target.rank, target.displacement, operation);
  } else {
    window_of(win).perform(target.rank, target.displacement, operation);
  }
}

void put(MPI_Win win, const Items& origin, const Target& target, MPI_Request* request) {
  Operation operation = describe(Action::put, Op::no_op, target, origin, kNone);
  operation.bytes = operation.origin.layout.bytes();
  require_fit("origin", operation.bytes, "target", operation.target.bytes());
  perform(win, target, operation, request);
}

void get(MPI_Win win, const Items& origin, const Target& target, MPI_Request* request) {
  Operation operation = describe(Action::get, Op::no_op, target, kNone, origin);
  operation.bytes = operation.target.bytes();
  require_fit("target", operation.bytes, "origin", operation.result.layout.bytes());
  perform(win, target, operation, request);
}

// Without `result`, a plain accumulate.
void accumulate(MPI_Win win, const Items& operands, const Items* result, const Target& target, MPI_Op op,
                MPI_Request* request) {
  const unsigned index = farside_op_index(op);
  if (index >= kOps) fail(Fault::op, "one-sided operations take only the predefined ops");
  const Action action = result ? Action::fetch_accumulate : Action::accumulate;
  const auto kind = static_cast<Op>(index);
  const Items& origin = kind == Op::no_op ? kNone : operands;
  Operation operation = describe(action, kind, target, origin, result ? *result : kNone);
  const uint64_t target_bytes = operation.target.bytes();
  if (target_bytes > 0) {
    operation.element = element_of(target.type);
    const auto match = [&](const Buffer& buffer, MPI_Datatype type) {
      if (buffer.layout.bytes() == 0 || type == target.type) return;
      operation.element = common_element(operation.element, element_of(type), operation.op);
    };
    match(operation.origin, origin.type);
    if (result) match(operation.result, result->type);
  }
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
  if (result) succeed_and_serve(win);
}

}  // namespace

MPI_Request new_request(MPI_Win win) {
  MPI_Request made = farside_new_request(win);
  if (!made) throw std::bad_alloc();
  return made;
}

MPI_Request begin(MPI_Win win, int rank, MPI_Aint displacement, Operation& operation) {
  MPI_Request made = new_request(win);
  operation.request = reinterpret_cast<Request*>(made);
  try {
    if (window_of(win).perform(rank, displacement, operation) == Done::now) farside_complete_request(made, MPI_SUCCESS);
  } catch (...) {
    farside_complete_request(made, MPI_SUCCESS);
    farside_abandon(made);
    throw;
  }
  return made;
}

#define FARSIDE_ITEMS(name) (Items{name, name##_count, name##_type})
#define FARSIDE_WHERE (Target{rank, displacement, target_count, target_type})

[[gnu::noinline]] int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept {
  return guarded(win, "MPI_Put", [&](Window&) { put(win, FARSIDE_ITEMS(origin), FARSIDE_WHERE, nullptr); });
}

[[gnu::noinline]] int rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return guarded(win, "MPI_Rput", [&](Window&) { put(win, FARSIDE_ITEMS(origin), FARSIDE_WHERE, request); });
}

[[gnu::noinline]] int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept {
  return guarded(win, "MPI_Get", [&](Window&) { get(win, FARSIDE_ITEMS(origin), FARSIDE_WHERE, nullptr); });
}

[[gnu::noinline]] int rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return guarded(win, "MPI_Rget", [&](Window&) {
    get(win, FARSIDE_ITEMS(origin), FARSIDE_WHERE, request);
    succeed_and_serve(win);
  });
}

[[gnu::noinline]] int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept {
  return guarded(win, "MPI_Accumulate",
                 [&](Window&) { accumulate(win, FARSIDE_ITEMS(origin), nullptr, FARSIDE_WHERE, op, nullptr); });
}

[[gnu::noinline]] int raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                                  MPI_Request* request) noexcept {
  return guarded(win, "MPI_Raccumulate",
                 [&](Window&) { accumulate(win, FARSIDE_ITEMS(origin), nullptr, FARSIDE_WHERE, op, request); });
}

[[gnu::noinline]] int get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op,
                                     MPI_Win win) noexcept {
  const Items fetched = FARSIDE_ITEMS(result);
  return guarded(win, "MPI_Get_accumulate",
                 [&](Window&) { accumulate(win, FARSIDE_ITEMS(origin), &fetched, FARSIDE_WHERE, op, nullptr); });
}

[[gnu::noinline]] int rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                                      MPI_Request* request) noexcept {
  const Items fetched = FARSIDE_ITEMS(result);
  return guarded(win, "MPI_Rget_accumulate",
                 [&](Window&) { accumulate(win, FARSIDE_ITEMS(origin), &fetched, FARSIDE_WHERE, op, request); });
}

[[gnu::noinline]] int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                                   MPI_Op op, MPI_Win win) noexcept {
  return guarded(win, "MPI_Fetch_and_op", [&](Window&) {
    if (!farside_is_predefined(type)) fail(Fault::type, "the datatype must be predefined");
    const Items fetched{result, 1, type};
    accumulate(win, {origin, 1, type}, &fetched, {rank, displacement, 1, type}, op, nullptr);
  });
}

[[gnu::noinline]] int compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type,
                                       int rank, MPI_Aint displacement, MPI_Win win) noexcept {
  return guarded(win, "MPI_Compare_and_swap", [&](Window& window) {
    Element element = farside_is_predefined(type) ? element_of(type) : Element::opaque;
    const bool is_floating =
        element == Element::float32 || element == Element::float64 || element == Element::complex32;
    if (is_floating && window.tolerance().allows(Slip::floating_swap))
      element = element == Element::float32 ? Element::uint32 : Element::uint64;
    if (!can_compare_and_swap(element)) fail(Fault::type, "the datatype must be a predefined integer, logical or byte");
    const Target target{rank, displacement, 1, type};
    Operation operation = describe(Action::compare_swap, Op::replace, target, {origin, 1, type}, {result, 1, type});
    operation.element = element;
    operation.expected = bytes_at(expected);
    operation.bytes = size_of(element);
    perform(win, target, operation, nullptr);
    succeed_and_serve(win);
  });
}

}  // namespace farside::general
