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

namespace {

// An entry point that keeps device buffers from the fast paths, which take only types that begin at the buffer's
// address.
template <auto Fast, auto General>
struct Checked;
template <class... Arguments, int (*Fast)(Arguments...), auto General>
struct Checked<Fast, General> {
  static int call(Arguments... arguments) {
    const auto is_device_buffer = []<class T>(T argument) {
      if constexpr (std::is_void_v<std::remove_pointer_t<T>>) return is_on_device(argument);
      return false;
    };
    return (is_device_buffer(arguments) || ...) ? General(arguments...) : Fast(arguments...);
  }
};

}  // namespace
}  // namespace farside

#define FARSIDE_CHECKED(name) farside::Checked<farside_##name, farside::general::name>::call,
const struct farside_data_calls farside_device_calls = {FARSIDE_DATA_CALLS(FARSIDE_CHECKED)};
