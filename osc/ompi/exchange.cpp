#include "osc/ompi/exchange.hpp"

#include <numeric>

#include "common/error.hpp"

namespace farside {

void check_mpi(int error) {
  if (error != MPI_SUCCESS) fail(Fault::other, "Open MPI failed to pass a tool's message (error ", error, ")");
}

std::vector<std::string> all_to_all(MPI_Comm comm, const std::vector<std::string>& messages) {
  const size_t ranks = messages.size();
  std::string sent;
  std::vector<int> sent_sizes;
  std::vector<int> sent_starts;
  for (const std::string& message : messages) {
    sent_starts.push_back(static_cast<int>(sent.size()));
    sent_sizes.push_back(static_cast<int>(message.size()));
    sent += message;
  }
  std::vector<int> sizes(ranks);
  check_mpi(PMPI_Alltoall(sent_sizes.data(), 1, MPI_INT, sizes.data(), 1, MPI_INT, comm));
  std::vector<int> starts(ranks + 1);
  std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
  std::string received(static_cast<size_t>(starts.back()), '\0');
  check_mpi(PMPI_Alltoallv(sent.data(), sent_sizes.data(), sent_starts.data(), MPI_BYTE, received.data(), sizes.data(),
                           starts.data(), MPI_BYTE, comm));
  std::vector<std::string> parts(ranks);
  for (size_t i = 0; i < ranks; ++i) parts[i].assign(received, starts[i], sizes[i]);
  return parts;
}

void Mail::open(MPI_Comm parent) { check_mpi(farside_private_comm(parent, &comm_)); }

Mail::~Mail() {
  for (const Sending& sending : sending_) farside_abandon(sending.request);
  if (comm_) farside_free_comm(comm_);
}

void Mail::send(int rank, std::string message) {
  sending_.remove_if([](const Sending& sending) {
    size_t bytes = 0;
    int error = MPI_SUCCESS;
    return farside_test(sending.request, &bytes, &error);
  });
  std::list<Sending> next{{std::move(message)}};
  check_mpi(farside_send(next.front().message.data(), next.front().message.size(), rank, comm_, &next.front().request));
  sending_.splice(sending_.end(), next);
}

std::string Mail::receive(int rank) {
  MPI_Status status;
  int bytes = 0;
  check_mpi(PMPI_Probe(rank, MPI_ANY_TAG, comm_, &status));
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  std::string message(static_cast<size_t>(bytes), '\0');
  check_mpi(PMPI_Recv(message.data(), bytes, MPI_BYTE, rank, MPI_ANY_TAG, comm_, MPI_STATUS_IGNORE));
  return message;
}

void Mail::drain() {
  for (; !sending_.empty(); sending_.pop_front()) check_mpi(PMPI_Wait(&sending_.front().request, MPI_STATUS_IGNORE));
}

}  // namespace farside
