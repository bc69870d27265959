// The state of the strict checks, and the points at which ranks compare their accesses.
#pragma once

#include <mutex>
#include <set>

#include "osc/ompi/exchange.hpp"
#include "osc/ompi/module.hpp"
#include "osc/tools/origins.hpp"

namespace farside {

// The windows of one communicator, since its last barrier.
struct Circle {
  bool sees_order = false;
  // Shared memory, or the windows of another communicator, may carry signals that nobody here sees.
  bool is_open = false;
  bool has_exclusive_locks = false;
  std::set<int> written{};  // By this rank.
  std::set<int> read{};
};

// One for each process. The mutex guards it and every CheckedWindow, and is never held during a call of MPI's.
struct Checks {
  Contacts now() const;
  // For a call that may do both.
  void note_contact() { ++own.told, ++own.heard; }

  std::mutex mutex;
  Buffers buffers;
  Contacts own;
  uint64_t next_serial = 0;
  std::set<CheckedWindow*> windows;
  std::map<MPI_Comm, std::shared_ptr<Circle>> circles;
  std::set<std::tuple<Finding::Kind, Caller, Caller>, std::less<>> seen;
};
Checks& checks();

class CheckedWindow final : public Reporter, public std::enable_shared_from_this<CheckedWindow> {
 public:
  // `sees_order`: all ranks have libfarside_order.so.
  CheckedWindow(MPI_Win win, MPI_Comm comm, std::unique_ptr<Mail> mail, bool sees_order);
  ~CheckedWindow();
  static bool has_order_library();

  // ---- Under the mutex ----
  void begin(uint64_t token);
  void add(int target, uint64_t serial, uint64_t start, const Operation& operation, const Caller& caller);
  void complete(const Selection& selection, Level level, const char* call);
  void note_lock(int target, bool is_exclusive);
  void note_unlock(std::optional<int> target);
  void note_shared_memory();
  void report(const Finding& finding) override;
  void note_dropped() override;

  // ---- Without it. Each takes all ranks of the call that it is named for. ----
  void after_fence(const Selection& all);
  void after_start(MPI_Group group) { start_group_ = ranks_of(group); }
  void before_complete();
  void after_post(MPI_Group group) { post_group_ = ranks_of(group); }
  void after_wait();
  // Keeps the title, for what is found once the window is gone.
  void set_freeing(bool is_freeing);
  void after_free();
  static void after_barrier(void* handle);

  const int rank;

 private:
  using Statements = std::map<int, Statement>;

  static void compare_passive(MPI_Comm comm, const Circle& circle, const std::vector<CheckedWindow*>& windows);
  void state(Statements& statements, const Phase* phase);
  std::vector<int> ranks_of(MPI_Group group) const;
  std::string title() const;

  int size_;
  MPI_Win win_;
  std::unique_ptr<Mail> mail_;
  std::shared_ptr<Circle> circle_;
  History history_;
  bool sees_order_;
  bool shares_memory_ = false;
  bool is_freed_ = false;
  bool has_dropped_ = false;
  uint64_t token_ = 0;
  Contacts phase_start_;
  std::set<int> exclusive_targets_;
  std::vector<int> start_group_;
  std::vector<int> post_group_;
  std::string last_title_;
};

}  // namespace farside
