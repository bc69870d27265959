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

int put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept;
int get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept;
int rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept;
int accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;
int fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op,
                 MPI_Win win) noexcept;
int compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                     MPI_Aint displacement, MPI_Win win) noexcept;
// For one element, once Epochs::wants_queue().
int accumulate_in_burst(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) noexcept;

}  // namespace farside::span
