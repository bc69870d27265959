#include "osc/ompi/small_calls.hpp"

#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/types.hpp"

namespace farside::small {
namespace {

// Empty if the call is not a small one, and else its result. Fills in the operation's size.
[[gnu::always_inline]] inline std::optional<int> try_small(const char* call, SmallOperation operation, FARSIDE_TARGET,
                                                           MPI_Win win) noexcept {
  operation.bytes = bytes_of(farside_dense_size(target_type), target_count);
  if (operation.bytes == 0 || operation.bytes >= kBorrowFrom) return {};
  try {
    window_of(win).perform(rank, displacement, operation);
  } catch (...) {
    return report_error(win, call);
  }
  return is_atomic(operation.action) && fetches(operation.action) ? succeed_and_serve(win) : MPI_SUCCESS;
}

[[gnu::always_inline]] inline std::optional<int> try_accumulate(const char* call, Action action, const void* origin,
                                                                void* result, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  const unsigned index = farside_op_index(op);
  const Element element = named_element(target_type);
  if (index >= kOps || !is_defined(static_cast<Op>(index), element)) return {};
  return try_small(call, {action, static_cast<Op>(index), element, 0, bytes_at(origin), bytes_at(result)}, TARGET, win);
}

}  // namespace

[[gnu::noinline, gnu::flatten]] int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept {
  const SmallOperation operation{Action::put, Op::no_op, Element::opaque, 0, bytes_at(origin), nullptr};
  const std::optional<int> done = MATCHES_TARGET(origin) ? try_small("MPI_Put", operation, TARGET, win) : std::nullopt;
  return done ? *done : general::put(ORIGIN, TARGET, win);
}

[[gnu::noinline, gnu::flatten]] int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept {
  const SmallOperation operation{Action::get, Op::no_op, Element::opaque, 0, nullptr, bytes_at(origin)};
  const std::optional<int> done = MATCHES_TARGET(origin) ? try_small("MPI_Get", operation, TARGET, win) : std::nullopt;
  return done ? *done : general::get(ORIGIN, TARGET, win);
}

[[gnu::noinline, gnu::flatten]] int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept {
  std::optional<int> done;
  if (MATCHES_TARGET(origin) && op != MPI_NO_OP)
    done = try_accumulate("MPI_Accumulate", Action::accumulate, origin, nullptr, TARGET, op, win);
  return done ? *done : general::accumulate(ORIGIN, TARGET, op, win);
}

[[gnu::noinline, gnu::flatten]] int get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op,
                                                   MPI_Win win) noexcept {
  std::optional<int> done;
  if (MATCHES_TARGET(result) && (op == MPI_NO_OP || MATCHES_TARGET(origin)))
    done = try_accumulate("MPI_Get_accumulate", Action::fetch_accumulate, origin, result, TARGET, op, win);
  return done ? *done : general::get_accumulate(ORIGIN, RESULT, TARGET, op, win);
}

[[gnu::noinline, gnu::flatten]] int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank,
                                                 MPI_Aint displacement, MPI_Op op, MPI_Win win) noexcept {
  std::optional<int> done;
  if (farside_is_predefined(type))
    done = try_accumulate("MPI_Fetch_and_op", Action::fetch_accumulate, origin, result, rank, displacement, 1, type, op,
                          win);
  return done ? *done : general::fetch_and_op(origin, result, type, rank, displacement, op, win);
}

[[gnu::noinline, gnu::flatten]] int compare_and_swap(const void* origin, const void* expected, void* result,
                                                     MPI_Datatype type, int rank, MPI_Aint displacement,
                                                     MPI_Win win) noexcept {
  const SmallOperation operation{Action::compare_swap, Op::replace,      named_element(type), 0,
                                 bytes_at(origin),     bytes_at(result), bytes_at(expected)};
  std::optional<int> done;
  if (can_compare_and_swap(operation.element))
    done = try_small("MPI_Compare_and_swap", operation, rank, displacement, 1, type, win);
  return done ? *done : general::compare_and_swap(origin, expected, result, type, rank, displacement, win);
}

}  // namespace farside::small
