// The entry points of MPI_Put, MPI_Get and the atomics, with their fast path: one predefined type on all sides, and
// mapped memory. Whatever that does not take, bad input included, goes to general_calls.cpp.
#include <mutex>

#include "common/combine.hpp"
#include "osc/host/errors.hpp"
#include "osc/host/general_calls.hpp"
#include "osc/host/types.hpp"

using namespace farside;

namespace {

struct Span {
  std::byte* memory = nullptr;
  uint64_t bytes = 0;
};

[[gnu::always_inline]] inline bool locate(FARSIDE_TARGET, MPI_Win win, Span& span) {
  // Zero, or more than any window holds, unless the type is dense and the count is positive.
  span.bytes = farside_dense_size(target_type) * static_cast<uint64_t>(target_count);
  return fast_path_of(win).locate(rank, displacement, span.bytes, span.memory);
}

[[gnu::noinline]] int copy_and_succeed(std::byte* to, const std::byte* from, uint64_t bytes) noexcept {
  copy_bytes(to, from, bytes);
  return MPI_SUCCESS;
}

[[gnu::always_inline]] inline int copy(void* to, const void* from, uint64_t bytes) {
  if (bytes != sizeof(uint64_t)) return copy_and_succeed(bytes_at(to), bytes_at(from), bytes);
  std::memmove(to, from, sizeof(uint64_t));
  return MPI_SUCCESS;
}

// These two take null for no result.
template <class T>
[[gnu::always_inline]] inline void add_one(SpinLock& lock, std::byte* memory, const void* origin, void* result) {
  T before;
  {
    const std::lock_guard guard(lock);
    std::memcpy(&before, memory, sizeof before);
    reduce_one<Op::sum, T>(memory, bytes_at(origin));
  }
  if (result) std::memcpy(result, &before, sizeof before);
}

[[gnu::noinline]] void reduce_span(SpinLock& lock, Span span, const void* origin, void* result, Op op, Element element) {
  const std::lock_guard guard(lock);
  if (result) copy_bytes(bytes_at(result), span.memory, span.bytes);
  if (op == Op::replace) {
    copy_bytes(span.memory, bytes_at(origin), span.bytes);
  } else if (op != Op::no_op) {
    reducer_for(op, element).dense(span.memory, bytes_at(origin), span.bytes);
  }
}

[[gnu::always_inline]] inline bool try_accumulate(const void* origin, void* result, FARSIDE_TARGET, MPI_Op op,
                                                  MPI_Win win) {
  Span span;
  if (!locate(rank, displacement, target_count, target_type, win, span)) [[unlikely]]
    return false;
  SpinLock& lock = *fast_path_of(win).shortcut(rank).accumulate_lock;
  const Element element = named_element(target_type);
  // Counters and single sums are too common, and too quick, for a call through a pointer.
  const bool adds_one = op == MPI_SUM && target_count == 1;
  if (adds_one && element == Element::float64) {
    add_one<double>(lock, span.memory, origin, result);
  } else if (adds_one && (element == Element::int64 || element == Element::uint64)) {
    add_one<uint64_t>(lock, span.memory, origin, result);
  } else if (adds_one && (element == Element::int32 || element == Element::uint32)) {
    add_one<uint32_t>(lock, span.memory, origin, result);
  } else {
    const unsigned index = farside_op_index(op);
    if (index >= kOps || span.bytes > kLeastGranularity || !is_defined(static_cast<Op>(index), element)) return false;
    reduce_span(lock, span, origin, result, static_cast<Op>(index), element);
  }
  return true;
}

[[gnu::always_inline]] inline int finished(MPI_Win win, MPI_Request* request) {
  *request = farside_finished_request();
  return succeed_and_serve(win);
}

}  // namespace

#define ORIGIN origin, origin_count, origin_type
#define RESULT result, result_count, result_type
#define TARGET rank, displacement, target_count, target_type
#define MATCHES_TARGET(name) (name##_type == target_type && name##_count == target_count)

int farside_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  if (Span span; MATCHES_TARGET(origin) && locate(TARGET, win, span)) [[likely]]
    return copy(span.memory, origin, span.bytes);
  return general::put(ORIGIN, TARGET, win);
}

int farside_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  if (Span span; MATCHES_TARGET(origin) && locate(TARGET, win, span)) [[likely]]
    return copy(origin, span.memory, span.bytes);
  return general::get(ORIGIN, TARGET, win);
}

int farside_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  if (Span span; MATCHES_TARGET(origin) && locate(TARGET, win, span)) [[likely]] {
    copy(span.memory, origin, span.bytes);
    return finished(win, request);
  }
  return general::rput(ORIGIN, TARGET, win, request);
}

int farside_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  if (Span span; MATCHES_TARGET(origin) && locate(TARGET, win, span)) [[likely]] {
    copy(origin, span.memory, span.bytes);
    return finished(win, request);
  }
  return general::rget(ORIGIN, TARGET, win, request);
}

int farside_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) [[likely]]
    return MPI_SUCCESS;
  return general::accumulate(ORIGIN, TARGET, op, win);
}

int farside_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) [[likely]]
    return finished(win, request);
  return general::raccumulate(ORIGIN, TARGET, op, win, request);
}

int farside_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (MATCHES_TARGET(result) && (op == MPI_NO_OP || MATCHES_TARGET(origin)) &&
      try_accumulate(origin, result, TARGET, op, win)) [[likely]]
    return succeed_and_serve(win);
  return general::get_accumulate(ORIGIN, RESULT, TARGET, op, win);
}

int farside_rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                            MPI_Request* request) {
  if (MATCHES_TARGET(result) && (op == MPI_NO_OP || MATCHES_TARGET(origin)) &&
      try_accumulate(origin, result, TARGET, op, win)) [[likely]]
    return finished(win, request);
  return general::rget_accumulate(ORIGIN, RESULT, TARGET, op, win, request);
}

int farside_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                         MPI_Op op, MPI_Win win) {
  if (try_accumulate(origin, result, rank, displacement, 1, type, op, win)) [[likely]]
    return succeed_and_serve(win);
  return general::fetch_and_op(origin, result, type, rank, displacement, op, win);
}

int farside_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                             MPI_Aint displacement, MPI_Win win) {
  Span span;
  if (!locate(rank, displacement, 1, type, win, span) || !can_compare_and_swap(named_element(type))) [[unlikely]]
    return general::compare_and_swap(origin, expected, result, type, rank, displacement, win);
  {
    const std::lock_guard guard(*fast_path_of(win).shortcut(rank).accumulate_lock);
    compare_and_swap(span.memory, bytes_at(origin), bytes_at(expected), bytes_at(result), span.bytes);
  }
  return succeed_and_serve(win);
}
