#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fixture.hpp"
#include "layout.hpp"

namespace farside::test {

enum class Call { put, get, accumulate, get_accumulate, fetch_and_op, compare_and_swap };

// One RMA call on unsigned integers. Its operands hold equally many elements; those that the call lacks are ignored.
struct Access {
  Call call;
  int origin;
  int target;
  MPI_Aint offset;  // Of the remote operand's buffer in the window.
  Operand remote;
  Operand source;
  Operand result;
  MPI_Op op = MPI_REPLACE;
  bool with_request = false;
};

// Predicts a window on MPI_COMM_WORLD by running every rank's accesses on plain arrays. All ranks plan the same
// race-free accesses in the same order; each then issues its own, completes them and checks.
class Model {
 public:
  // Collective: fills the window, which has the same size on all ranks, with noise.
  Model(const Window& window, std::uint64_t seed);

  void plan(Access access);
  // These drop their datatypes as soon as the call returns.
  void issue();
  void issue_to(int target);
  // Overwrites the source of each request once it completes, which must not affect the target.
  void wait_for_requests();
  // Compares fetched data and this rank's memory, gaps included, and forgets the accesses.
  void check();
  // Collective: issue, complete and check in one passive epoch.
  void run_epoch();

 private:
  struct Step {
    Access access;
    Bytes source, compare, result, expected_result;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void predict(Step& step);
  void issue(Step& step);

  const Window& window_;
  std::uint64_t next_seed_;
  std::vector<Bytes> memories_;
  std::vector<Step> own_steps_;
  std::string incoming_;  // Describes the accesses to this rank, for failure messages.
};

}  // namespace farside::test
