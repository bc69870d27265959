// A whole job in one process, without MPI. Each rank is a host of its own, and runs the real engine and windows.
//
// One thread runs at a time, until it asks Open MPI for progress. The seed decides which goes next, and the order in
// which frames arrive.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "osc/window/window.hpp"

namespace farside::test {

// Over `words` zeroed 64-bit integers. Making one is collective, and so is destroying it, unless it is broken.
class TestWindow {
 public:
  explicit TestWindow(size_t words = 1);
  TestWindow(const TestWindow&) = delete;
  ~TestWindow();

  Window* operator->() const { return window_.get(); }
  int64_t own(size_t word = 0) const { return memory_[word]; }
  // The buffers must stay until the operation is complete.
  void put(int rank, size_t word, std::span<const int64_t> values) const;
  void add(int rank, size_t word, const int64_t& amount) const;
  // It flushes.
  int64_t get(int rank, size_t word = 0) const;
  void mark_broken() { is_broken_ = true; }

 private:
  std::vector<int64_t> memory_;
  std::vector<uint64_t> epochs_;
  std::unique_ptr<Window> window_;
  bool is_broken_ = false;
};

// Ends the process with "the job is stuck" if no frame has moved for seconds.
void run_job(int ranks, uint64_t seed, const std::function<void(int rank)>& program);

// For the program.
void barrier();
void wait_for(const std::function<bool()>& done);
// A further thread of the calling rank, in a job with `threaded` windows. Returns when both are done.
void in_parallel(const std::function<void()>& first, const std::function<void()>& second);
inline bool threaded = false;
// Makes the calling rank's next send throw.
void fail_next_send();

}  // namespace farside::test
