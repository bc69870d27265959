// The entry points of MPI_Put, MPI_Get and the atomics, with their fast paths for mapped memory and one predefined type
// on all sides. A call tries up to four tiers: one word, a contiguous span, small_calls.cpp, and general_calls.cpp,
// which also takes all bad input. The tiers share a signature, so that each jumps to the next without having built a
// stack frame.
#include <mutex>

#include "common/data/combine.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/small_calls.hpp"
#include "osc/ompi/types.hpp"

using namespace farside;

namespace {

constexpr size_t kWord = Slot::kWord;

[[gnu::always_inline]] inline SpinLock& accumulate_lock(int rank, MPI_Win win) {
  return *epochs_of(win)[rank].accumulate_lock;
}

[[gnu::always_inline]] inline int finished(MPI_Win win, MPI_Request* request) {
  *request = farside_finished_request();
  return succeed_and_serve(win);
}

// ---- A contiguous span ----

struct Span {
  std::byte* memory = nullptr;
  uint64_t bytes = 0;
};

[[gnu::always_inline]] inline bool locate(FARSIDE_TARGET, MPI_Win win, Span& span) {
  // Zero, or more than any window holds, unless the type is dense and the count is positive.
  span.bytes = bytes_of(farside_dense_size(target_type), target_count);
  return epochs_of(win).locate(rank, displacement, span.bytes, span.memory);
}

[[gnu::always_inline]] inline bool try_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  Span span;
  if (!MATCHES_TARGET(origin) || !locate(TARGET, win, span)) return false;
  copy_bytes(span.memory, bytes_at(origin), span.bytes);
  return true;
}

[[gnu::always_inline]] inline bool try_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  Span span;
  if (!MATCHES_TARGET(origin) || !locate(TARGET, win, span)) return false;
  copy_bytes(bytes_at(origin), span.memory, span.bytes);
  return true;
}

// `result` may be null.
[[gnu::always_inline]] inline bool try_accumulate(const void* origin, void* result, FARSIDE_TARGET, MPI_Op op,
                                                  MPI_Win win) {
  Span span;
  if (!locate(TARGET, win, span) || span.bytes > kLeastGranularity) [[unlikely]]
    return false;
  decltype(Reducer::dense) kernel = nullptr;
  if (op != MPI_REPLACE && op != MPI_NO_OP) {
    const unsigned index = farside_op_index(op);
    if (index < kOps) kernel = reducer_for(static_cast<Op>(index), named_element(target_type)).dense;
    if (!kernel) return false;
  }
  const std::lock_guard guard(accumulate_lock(rank, win));
  if (result) copy_bytes(bytes_at(result), span.memory, span.bytes);
  if (kernel) {
    kernel(span.memory, bytes_at(origin), span.bytes);
  } else if (op == MPI_REPLACE) {
    copy_bytes(span.memory, bytes_at(origin), span.bytes);
  }
  return true;
}

[[gnu::always_inline]] inline bool try_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op,
                                                      MPI_Win win) {
  return MATCHES_TARGET(result) && (op == MPI_NO_OP || MATCHES_TARGET(origin)) &&
         try_accumulate(origin, result, TARGET, op, win);
}

[[gnu::noinline, gnu::flatten]] int put_span(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept {
  return try_put(ORIGIN, TARGET, win) ? MPI_SUCCESS : small::put(ORIGIN, TARGET, win);
}

[[gnu::noinline, gnu::flatten]] int get_span(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept {
  return try_get(ORIGIN, TARGET, win) ? MPI_SUCCESS : small::get(ORIGIN, TARGET, win);
}

[[gnu::noinline]] int rput_span(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return try_put(ORIGIN, TARGET, win) ? finished(win, request) : general::rput(ORIGIN, TARGET, win, request);
}

[[gnu::noinline]] int rget_span(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return try_get(ORIGIN, TARGET, win) ? finished(win, request) : general::rget(ORIGIN, TARGET, win, request);
}

[[gnu::noinline, gnu::flatten]] int accumulate_span(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op,
                                                    MPI_Win win) noexcept {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) return MPI_SUCCESS;
  return small::accumulate(ORIGIN, TARGET, op, win);
}

[[gnu::noinline]] int fetch_and_op_span(const void* origin, void* result, MPI_Datatype type, int rank,
                                        MPI_Aint displacement, MPI_Op op, MPI_Win win) noexcept {
  if (try_accumulate(origin, result, rank, displacement, 1, type, op, win)) return succeed_and_serve(win);
  return small::fetch_and_op(origin, result, type, rank, displacement, op, win);
}

[[gnu::noinline]] int compare_and_swap_span(const void* origin, const void* expected, void* result, MPI_Datatype type,
                                            int rank, MPI_Aint displacement, MPI_Win win) noexcept {
  Span span;
  if (!locate(rank, displacement, 1, type, win, span) || !can_compare_and_swap(named_element(type))) {
    return small::compare_and_swap(origin, expected, result, type, rank, displacement, win);
  }
  {
    const std::lock_guard guard(accumulate_lock(rank, win));
    compare_and_swap(span.memory, bytes_at(origin), bytes_at(expected), bytes_at(result), span.bytes);
  }
  return succeed_and_serve(win);
}

// ---- One word. Nothing here calls a function, so a contended lock goes to the next tier. ----

// No predefined type whose size divides a word has padding.
[[gnu::always_inline]] inline bool locate_word(FARSIDE_TARGET, MPI_Win win, std::byte*& memory) {
  return farside_is_predefined(target_type) && bytes_of(farside_type_size(target_type), target_count) == kWord &&
         epochs_of(win).locate_word(rank, displacement, memory);
}

template <class T>
[[gnu::always_inline]] inline bool try_add(const void* origin, void* result, int rank, MPI_Aint displacement,
                                           MPI_Win win) {
  std::byte* memory = nullptr;
  if (!epochs_of(win).locate_word(rank, displacement, memory)) [[unlikely]]
    return false;
  SpinLock& lock = accumulate_lock(rank, win);
  if (!lock.try_lock()) [[unlikely]]
    return false;
  T before;
  std::memcpy(&before, memory, sizeof before);
  reduce_one<Op::sum, T>(memory, bytes_at(origin));
  lock.unlock();
  if (result) std::memcpy(result, &before, sizeof before);
  return true;
}

[[gnu::always_inline]] inline bool is_64_bit_integer(MPI_Datatype type) {
  return type == MPI_INT64_T || type == MPI_UINT64_T || (sizeof(long) == kWord && type == MPI_LONG);
}

// The types that counters and single sums have.
[[gnu::always_inline]] inline bool try_sum(const void* origin, void* result, MPI_Datatype type, int rank,
                                           MPI_Aint displacement, MPI_Win win) {
  if (type == MPI_DOUBLE) return try_add<double>(origin, result, rank, displacement, win);
  if (is_64_bit_integer(type)) return try_add<uint64_t>(origin, result, rank, displacement, win);
  return type == MPI_INT && try_add<unsigned>(origin, result, rank, displacement, win);
}

}  // namespace

int farside_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate_word(TARGET, win, memory)) [[unlikely]]
    return put_span(ORIGIN, TARGET, win);
  std::memmove(memory, origin, kWord);
  return MPI_SUCCESS;
}

int farside_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate_word(TARGET, win, memory)) [[unlikely]]
    return get_span(ORIGIN, TARGET, win);
  std::memmove(origin, memory, kWord);
  return MPI_SUCCESS;
}

int farside_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate_word(TARGET, win, memory)) [[unlikely]]
    return rput_span(ORIGIN, TARGET, win, request);
  std::memmove(memory, origin, kWord);
  return finished(win, request);
}

int farside_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate_word(TARGET, win, memory)) [[unlikely]]
    return rget_span(ORIGIN, TARGET, win, request);
  std::memmove(origin, memory, kWord);
  return finished(win, request);
}

int farside_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (target_count == 1 && MATCHES_TARGET(origin) && op == MPI_SUM &&
      try_sum(origin, nullptr, target_type, rank, displacement, win)) [[likely]]
    return MPI_SUCCESS;
  return accumulate_span(ORIGIN, TARGET, op, win);
}

int farside_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) return finished(win, request);
  return general::raccumulate(ORIGIN, TARGET, op, win, request);
}

[[gnu::flatten]] int farside_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op,
                                            MPI_Win win) {
  if (try_get_accumulate(ORIGIN, RESULT, TARGET, op, win)) [[likely]]
    return succeed_and_serve(win);
  return small::get_accumulate(ORIGIN, RESULT, TARGET, op, win);
}

int farside_rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                            MPI_Request* request) {
  if (try_get_accumulate(ORIGIN, RESULT, TARGET, op, win)) return finished(win, request);
  return general::rget_accumulate(ORIGIN, RESULT, TARGET, op, win, request);
}

int farside_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                         MPI_Op op, MPI_Win win) {
  if (op == MPI_SUM && try_sum(origin, result, type, rank, displacement, win)) [[likely]]
    return succeed_and_serve(win);
  return fetch_and_op_span(origin, result, type, rank, displacement, op, win);
}

int farside_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                             MPI_Aint displacement, MPI_Win win) {
  std::byte* memory = nullptr;
  if (!is_64_bit_integer(type) || !epochs_of(win).locate_word(rank, displacement, memory) ||
      !accumulate_lock(rank, win).try_lock()) [[unlikely]]
    return compare_and_swap_span(origin, expected, result, type, rank, displacement, win);
  compare_and_swap(memory, bytes_at(origin), bytes_at(expected), bytes_at(result), kWord);
  accumulate_lock(rank, win).unlock();
  return succeed_and_serve(win);
}
