#include "osc/ompi/device_calls.hpp"

#include <sched.h>

#include <vector>

#include "osc/ompi/errors.hpp"
#include "osc/ompi/general_calls.hpp"
#include "osc/ompi/types.hpp"

namespace farside {
namespace {

bool is_on_device(const void* address) { return address && ompi::accelerator()->holds(bytes_at(address)); }

// A datatype with absolute addresses may have a block on either side.
bool is_on_device(const Buffer& buffer) {
  const Bounds bounds = buffer.layout.bounds();
  return buffer.layout.bytes() > 0 &&
         (is_on_device(displace(buffer.base, bounds.lower)) || is_on_device(displace(buffer.base, bounds.upper - 1)));
}

// The first bytes of a buffer, packed in host memory.
class Copy {
 public:
  Copy(const Buffer& original, uint64_t bytes) : original_(original), packed_(bytes) {}

  Buffer buffer() const { return packed_buffer(packed_.data(), packed_.size()); }
  void load() { transfer(&Accelerator::read); }
  void store() { transfer(&Accelerator::write); }

 private:
  template <class Direction>
  void transfer(Direction direction) {
    std::byte* next = packed_.data();
    Cursor(original_.layout).walk(packed_.size(), [&](const Shape& shape) {
      if (!(ompi::accelerator()->*direction)(RemoteAddress::of(original_.base), shape, next))
        fail(Fault::other, "the accelerator cannot copy the buffer at ", RemoteAddress::of(original_.base));
      next += shape.bytes();
    });
  }

  Buffer original_;
  std::vector<std::byte> packed_;
};

// Returns its error class. The request fails if its target is lost.
int wait_for(MPI_Request request) {
  size_t bytes = 0;
  int error = MPI_SUCCESS;
  while (!farside_test(request, &bytes, &error)) {
    ompi::progress();
    sched_yield();
  }
  return error;
}

}  // namespace

bool try_staged(MPI_Win win, int rank, MPI_Aint displacement, const Operation& operation, MPI_Request* request) {
  if (operation.bytes == 0 ||
      !(is_on_device(operation.origin) || is_on_device(operation.result) || is_on_device(operation.expected))) {
    return false;
  }
  Copy origin(operation.origin, operation.reads_origin() ? operation.bytes : 0);
  Copy expected(packed_buffer(operation.expected, operation.bytes), operation.expected ? operation.bytes : 0);
  Copy result(operation.result, operation.writes_result() ? operation.bytes : 0);
  origin.load();
  expected.load();

  Operation staged = operation;
  staged.origin = origin.buffer();
  staged.result = result.buffer();
  if (operation.expected) staged.expected = expected.buffer().base;
  const int error = wait_for(general::begin(win, rank, displacement, staged));
  if (error == MPI_SUCCESS) result.store();
  // Without a request, the next synchronisation reports the error.
  if (request) {
    *request = general::new_request(win);
    farside_complete_request(*request, error);
  }
  return true;
}

}  // namespace farside

// The entry points on a host with an accelerator. They keep device buffers from the fast paths, which take only types
// that begin at the buffer's address.
using namespace farside;

int farside_device_put(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win) {
  return (is_on_device(origin) ? general::put : farside_put)(ORIGIN, TARGET, win);
}

int farside_device_get(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win) {
  return (is_on_device(origin) ? general::get : farside_get)(ORIGIN, TARGET, win);
}

int farside_device_accumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  return (is_on_device(origin) ? general::accumulate : farside_accumulate)(ORIGIN, TARGET, op, win);
}

int farside_device_get_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win) {
  const bool stages = is_on_device(origin) || is_on_device(result);
  return (stages ? general::get_accumulate : farside_get_accumulate)(ORIGIN, RESULT, TARGET, op, win);
}

int farside_device_rput(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return (is_on_device(origin) ? general::rput : farside_rput)(ORIGIN, TARGET, win, request);
}

int farside_device_rget(FARSIDE_ORIGIN(), FARSIDE_TARGET, MPI_Win win, MPI_Request* request) {
  return (is_on_device(origin) ? general::rget : farside_rget)(ORIGIN, TARGET, win, request);
}

int farside_device_raccumulate(FARSIDE_ORIGIN(const), FARSIDE_TARGET, MPI_Op op, MPI_Win win, MPI_Request* request) {
  return (is_on_device(origin) ? general::raccumulate : farside_raccumulate)(ORIGIN, TARGET, op, win, request);
}

int farside_device_rget_accumulate(FARSIDE_ORIGIN(const), FARSIDE_RESULT, FARSIDE_TARGET, MPI_Op op, MPI_Win win,
                                   MPI_Request* request) {
  const bool stages = is_on_device(origin) || is_on_device(result);
  return (stages ? general::rget_accumulate : farside_rget_accumulate)(ORIGIN, RESULT, TARGET, op, win, request);
}

int farside_device_fetch_and_op(const void* origin, void* result, MPI_Datatype type, int rank, MPI_Aint displacement,
                                MPI_Op op, MPI_Win win) {
  const bool stages = is_on_device(origin) || is_on_device(result);
  return (stages ? general::fetch_and_op : farside_fetch_and_op)(origin, result, type, rank, displacement, op, win);
}

int farside_device_compare_and_swap(const void* origin, const void* expected, void* result, MPI_Datatype type, int rank,
                                    MPI_Aint displacement, MPI_Win win) {
  const bool stages = is_on_device(origin) || is_on_device(expected) || is_on_device(result);
  return (stages ? general::compare_and_swap : farside_compare_and_swap)(origin, expected, result, type, rank,
                                                                         displacement, win);
}
