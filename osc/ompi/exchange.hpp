// Messages of any length between the ranks of a communicator, for the tools.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "osc/ompi/bridge.h"

namespace farside {

// Collective. One message to each rank, and one from each.
std::vector<std::string> all_to_all(MPI_Comm comm, const std::vector<std::string>& messages);

// On a communicator of its own.
class Mail {
 public:
  Mail() = default;
  Mail(const Mail&) = delete;
  Mail& operator=(const Mail&) = delete;
  ~Mail();

  // Collective.
  void open(MPI_Comm parent);
  MPI_Comm comm() const { return comm_; }
  // Does not wait.
  void send(int rank, std::string message);
  std::string receive(int rank);
  // Waits for what has been sent.
  void drain();

 private:
  struct Sending {
    std::string message;
    MPI_Request request = nullptr;
  };

  MPI_Comm comm_ = nullptr;
  std::list<Sending> sending_;
};

void check_mpi(int error);

}  // namespace farside
