// osc/engine/ompi.hpp, on the C glue.
#include "osc/engine/ompi.hpp"

#include "common/trace.hpp"
#include "osc/ompi/errors.hpp"

namespace farside::ompi {
namespace {

void check(int error, const char* action) {
  if (error != MPI_SUCCESS) fail(Fault::other, "Open MPI failed to ", action, " (error ", error, ")");
}

MPI_Comm as_comm(void* handle) { return static_cast<MPI_Comm>(handle); }

using OwnedComm = std::unique_ptr<std::remove_pointer_t<MPI_Comm>, decltype(&farside_free_comm)>;

class PrivateComm final : public PointToPoint {
 public:
  explicit PrivateComm(OwnedComm comm) : comm_(std::move(comm)) {}

  Handle* send(int rank, Bytes bytes) override {
    MPI_Request request = nullptr;
    check(farside_send(bytes.data(), bytes.size(), rank, comm_.get(), &request), "send");
    return reinterpret_cast<Handle*>(request);
  }

  Handle* receive_from_any(std::span<std::byte> buffer) override {
    MPI_Request request = nullptr;
    check(farside_receive(buffer.data(), buffer.size(), comm_.get(), &request), "receive");
    return reinterpret_cast<Handle*>(request);
  }

  std::optional<size_t> test(Handle* handle) override {
    size_t bytes = 0;
    int error = MPI_SUCCESS;
    if (!farside_test(reinterpret_cast<MPI_Request>(handle), &bytes, &error)) return {};
    check(error, "deliver a message");
    return bytes;
  }

  void abandon(Handle* handle) override { farside_abandon(reinterpret_cast<MPI_Request>(handle)); }

 private:
  OwnedComm comm_;
};

class OmpiAccelerator final : public Accelerator {
  bool holds(const std::byte* address) override { return farside_is_on_device(address); }
  bool copy(std::byte* to, const std::byte* from, size_t bytes) override {
    return farside_copy_with_accelerator(to, from, bytes);
  }
};

}  // namespace

void progress() { farside_progress(); }

void complete(Request* request, std::optional<Fault> fault) {
  auto* handle = reinterpret_cast<MPI_Request>(request);
  // A request cannot carry its reason. That of a lost rank has been printed.
  if (fault == Fault::range && is_fatal(farside_error_handler(farside_window_of_request(handle))))
    trace::line("a request fails, because its target has refused it: the memory is not attached, or cannot be copied");
  farside_complete_request(handle, fault ? error_class(*fault) : MPI_SUCCESS);
}

bool watch_unmaps(UnmapListener listener) { return farside_watch_unmaps(listener); }

uint64_t process_name() { return farside_process_name(); }

int rank_on_node() { return farside_rank_on_node(); }

Accelerator* accelerator() {
  static OmpiAccelerator only;
  return farside_has_accelerator() ? &only : nullptr;
}

int Communicator::rank() const {
  int rank = 0;
  PMPI_Comm_rank(as_comm(handle_), &rank);
  return rank;
}

int Communicator::size() const {
  int size = 0;
  PMPI_Comm_size(as_comm(handle_), &size);
  return size;
}

int Communicator::least(int own) const {
  check(PMPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_INT, MPI_MIN, as_comm(handle_)), "reduce");
  return own;
}

void Communicator::allgather(const void* own, void* all, size_t bytes_each) const {
  const auto count = static_cast<int>(bytes_each);
  check(PMPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, as_comm(handle_)), "gather");
}

void Communicator::broadcast(void* data, size_t bytes, int root) const {
  check(PMPI_Bcast(data, static_cast<int>(bytes), MPI_BYTE, root, as_comm(handle_)), "broadcast");
}

std::unique_ptr<PointToPoint> Communicator::make_point_to_point() const {
  MPI_Comm copy = nullptr;
  check(farside_private_comm(as_comm(handle_), &copy), "make a communicator");
  return std::make_unique<PrivateComm>(OwnedComm(copy, farside_free_comm));
}

}  // namespace farside::ompi
