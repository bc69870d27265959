// The fast paths of the data calls, for mapped memory and one predefined type on all sides. A call tries up to four
// tiers: one word, a contiguous span, small_calls.hpp, and general_calls.hpp, which also takes all bad input. The tiers
// share a signature, so that each jumps to the next without having built a stack frame.
#pragma once

#include "common/data/combine.hpp"
#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/types.hpp"

// Each returns whether it has done the operation. None calls a function, so a contended lock goes to the next tier.
namespace farside::word {

inline bool is_64_bit_integer(MPI_Datatype type) {
  return type == MPI_INT64_T || type == MPI_UINT64_T || (sizeof(long) == Slot::kWord && type == MPI_LONG);
}

// No predefined type whose size divides a word has padding.
[[gnu::always_inline]] inline bool locate(FARSIDE_TARGET, MPI_Win win, std::byte*& memory) {
  return farside_is_predefined(target_type) && bytes_of(farside_type_size(target_type), target_count) == Slot::kWord &&
         epochs_of(win).locate_word(rank, displacement, memory);
}

[[gnu::always_inline]] inline bool put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate(TARGET, win, memory)) [[unlikely]]
    return false;
  std::memmove(memory, origin, Slot::kWord);
  return true;
}

[[gnu::always_inline]] inline bool get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  std::byte* memory = nullptr;
  if (!MATCHES_TARGET(origin) || !locate(TARGET, win, memory)) [[unlikely]]
    return false;
  std::memmove(origin, memory, Slot::kWord);
  return true;
}

template <class T, class Change>
[[gnu::always_inline]] inline bool under_lock(int rank, MPI_Aint displacement, MPI_Win win, Change change) {
  std::byte* memory = nullptr;
  if (!epochs_of(win).locate_word(rank, displacement, memory) || RemoteAddress::of(memory).value() % sizeof(T) != 0)
      [[unlikely]]
    return false;
  __builtin_prefetch(memory);  // Unlike a load, it need not wait for the lock.
  SpinLock* lock = epochs_of(win)[rank].locks.try_hold_word(memory);
  if (!lock) [[unlikely]]
    return false;
  change(memory);
  lock->unlock();
  return true;
}

// For the types that counters and single sums have. `result` may be null.
[[gnu::always_inline]] inline bool sum(const void* origin, void* result, MPI_Datatype type, int rank,
                                       MPI_Aint displacement, MPI_Op op, MPI_Win win) {
  const auto add = [&]<class T>(T before) __attribute__((always_inline)) {
    return under_lock<T>(rank, displacement, win, [&](std::byte* memory) {
      std::memcpy(&before, memory, sizeof before);
      reduce_one<Op::sum, T>(memory, bytes_at(origin));
      if (result) std::memcpy(result, &before, sizeof before);
    });
  };
  if (op != MPI_SUM) return false;
  if (type == MPI_DOUBLE) return add(double{});
  if (is_64_bit_integer(type)) return add(uint64_t{});
  return type == MPI_INT && add(unsigned{});
}

[[gnu::always_inline]] inline bool compare_and_swap(const void* origin, const void* expected, void* result,
                                                    MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win win) {
  return is_64_bit_integer(type) && under_lock<uint64_t>(rank, displacement, win, [&](std::byte* memory) {
           farside::compare_and_swap(memory, bytes_at(origin), bytes_at(expected), bytes_at(result), Slot::kWord);
         });
}

// For one element of the kind that the open queue has had last.
[[gnu::always_inline]] inline bool queue(const void* origin, MPI_Datatype type, int rank, MPI_Aint displacement,
                                         MPI_Op op, MPI_Win win) {
  const Epochs& epochs = epochs_of(win);
  std::byte* memory = nullptr;
  if (!epochs.queue() || !epochs.queue()->has_room_for(op, type) || !epochs.has_rank(rank) ||
      !epochs[rank].locate_word(displacement, memory))
    return false;
  epochs.queue()->add(memory, epochs[rank].locks, bytes_at(origin));
  return true;
}

[[gnu::always_inline]] inline int finished(MPI_Win win, MPI_Request* request) {
  *request = farside_finished_request();
  return succeed_and_serve(win);
}

}  // namespace farside::word

namespace farside::span {

struct Span {
  std::byte* memory = nullptr;
  uint64_t bytes = 0;
};

[[gnu::always_inline]] inline bool locate(FARSIDE_TARGET, MPI_Win win, Span& span) {
  // Zero, or more than any window holds, unless the type is dense and the count is positive.
  span.bytes = bytes_of(farside_dense_size(target_type), target_count);
  return epochs_of(win).locate(rank, displacement, span.bytes, span.memory);
}

[[gnu::always_inline]] inline AccumulateLocks::Hold hold(Span span, int rank, MPI_Win win) {
  return epochs_of(win)[rank].locks.hold(RemoteAddress::of(span.memory), span.bytes);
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
  const auto held = hold(span, rank, win);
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

// These go on to the next tier.
int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept;
int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept;
int rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                 MPI_Win win) noexcept;
int compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Win win) noexcept;
// For one element, once BurstFinder::wants_queue().
int accumulate_in_burst(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;

}  // namespace farside::span
