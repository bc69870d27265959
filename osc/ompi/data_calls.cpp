// The entry points of MPI_Put, MPI_Get and the atomics.
#include "osc/ompi/data_calls.hpp"

#include "osc/ompi/small_calls.hpp"

using namespace farside;
using span::try_accumulate;
using span::try_get_accumulate;

namespace {

bool prepare_queue(MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op, MPI_Win win) {
  const Epochs& epochs = epochs_of(win);
  const uint64_t bytes = farside_dense_size(type);
  const unsigned index = farside_op_index(op);
  const Element element = named_element(type);
  std::byte* memory = nullptr;
  if (bytes != size_of(element) || bytes > AccumulateQueue::kLongestOperand || index >= kOps ||
      !epochs.has_rank(rank) || !epochs[rank].locate_word(displacement, memory))
    return false;
  const auto kernel = reducer_for(static_cast<Op>(index), element).one;
  if (kernel && !epochs.queue()) window_of(win).open_queue();
  if (!kernel || !epochs.queue()) return false;
  epochs.queue()->prepare({op, type, kernel, bytes});
  return true;
}

}  // namespace

[[gnu::noinline, gnu::flatten]] int span::put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) noexcept {
  return try_put(ORIGIN, TARGET, win) ? MPI_SUCCESS : small::put(ORIGIN, TARGET, win);
}

[[gnu::noinline, gnu::flatten]] int span::get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) noexcept {
  return try_get(ORIGIN, TARGET, win) ? MPI_SUCCESS : small::get(ORIGIN, TARGET, win);
}

[[gnu::noinline]] int span::rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return try_put(ORIGIN, TARGET, win) ? word::finished(win, request) : general::rput(ORIGIN, TARGET, win, request);
}

[[gnu::noinline]] int span::rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) noexcept {
  return try_get(ORIGIN, TARGET, win) ? word::finished(win, request) : general::rget(ORIGIN, TARGET, win, request);
}

[[gnu::noinline, gnu::flatten]] int span::accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op,
                                                     MPI_Win win) noexcept {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) return MPI_SUCCESS;
  return small::accumulate(ORIGIN, TARGET, op, win);
}

[[gnu::noinline]] int span::accumulate_in_burst(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op,
                                                MPI_Win win) noexcept {
  if (prepare_queue(target_type, rank, displacement, op, win) &&
      word::queue(origin, target_type, rank, displacement, op, win))
    return MPI_SUCCESS;
  if (!epochs_of(win).queue()) epochs_of(win).bursts().note(0);
  return span::accumulate(ORIGIN, TARGET, op, win);
}

[[gnu::noinline]] int span::fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank,
                                         MPI_Aint displacement, MPI_Op op, MPI_Win win) noexcept {
  if (try_accumulate(origin, result, rank, displacement, 1, type, op, win)) return succeed_and_serve(win);
  return small::fetch_and_op(origin, result, type, rank, displacement, op, win);
}

[[gnu::noinline]] int span::compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type,
                                             int rank, MPI_Aint displacement, MPI_Win win) noexcept {
  Span span;
  if (!locate(rank, displacement, 1, type, win, span) || !can_compare_and_swap(named_element(type))) {
    return small::compare_and_swap(origin, expected, result, type, rank, displacement, win);
  }
  {
    const auto held = hold(span, rank, win);
    farside::compare_and_swap(span.memory, bytes_at(origin), bytes_at(expected), bytes_at(result), span.bytes);
  }
  return succeed_and_serve(win);
}

int farside_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  return word::put(ORIGIN, TARGET, win) ? MPI_SUCCESS : span::put(ORIGIN, TARGET, win);
}

int farside_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  return word::get(ORIGIN, TARGET, win) ? MPI_SUCCESS : span::get(ORIGIN, TARGET, win);
}

int farside_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return word::put(ORIGIN, TARGET, win) ? word::finished(win, request) : span::rput(ORIGIN, TARGET, win, request);
}

int farside_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return word::get(ORIGIN, TARGET, win) ? word::finished(win, request) : span::rget(ORIGIN, TARGET, win, request);
}

int farside_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  if (target_count == 1 && MATCHES_TARGET(origin)) [[likely]] {
    if (word::queue(origin, target_type, rank, displacement, op, win)) return MPI_SUCCESS;
    if (epochs_of(win).bursts().wants_queue()) return span::accumulate_in_burst(ORIGIN, TARGET, op, win);
    if (word::sum(origin, nullptr, target_type, rank, displacement, op, win)) return MPI_SUCCESS;
  }
  return span::accumulate(ORIGIN, TARGET, op, win);
}

int farside_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  if (MATCHES_TARGET(origin) && try_accumulate(origin, nullptr, TARGET, op, win)) return word::finished(win, request);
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
  if (try_get_accumulate(ORIGIN, RESULT, TARGET, op, win)) return word::finished(win, request);
  return general::rget_accumulate(ORIGIN, RESULT, TARGET, op, win, request);
}

int farside_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                         MPI_Op op, MPI_Win win) {
  if (word::sum(origin, result, type, rank, displacement, op, win)) [[likely]]
    return succeed_and_serve(win);
  return span::fetch_and_op(origin, result, type, rank, displacement, op, win);
}

int farside_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                             MPI_Aint displacement, MPI_Win win) {
  if (word::compare_and_swap(origin, expected, result, type, rank, displacement, win)) [[likely]]
    return succeed_and_serve(win);
  return span::compare_and_swap(origin, expected, result, type, rank, displacement, win);
}
