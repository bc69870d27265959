// A window: it holds the parts, and forwards each call to one under its guard. They throw Error on bad input.
#pragma once

#include <functional>
#include <memory>

#include "osc/access/access.hpp"
#include "osc/sync/fence.hpp"
#include "osc/sync/passive.hpp"
#include "osc/sync/pscw.hpp"

namespace farside {

class CheckedWindow;
struct ProfiledWindow;

struct WindowRequest {
  Flavor flavor;
  std::byte* base;  // For Flavor::create.
  uint64_t size;
  int64_t unit;
  bool threaded;
  const char* name;  // Open MPI keeps it up to date.
  void* epochs;      // Zeroed memory for them, or null if there was none to be had.
  std::function<Hints()> read_hints;
  std::function<bool(Slip)> forgive = [](Slip) { return false; };
};

struct SharedView {
  std::byte* memory;
  uint64_t size;
  uint32_t unit;
};

class Window final : private Inbox {
 public:
  // create.cpp. Creating and closing are collective.
  static std::unique_ptr<Window> create(const Ref<Team>& team, const ompi::Communicator& comm,
                                        const WindowRequest& request);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();
  void close();
  // Lets go of all that belongs to a btl but its messages. Needs no other rank.
  void abandon();

  Team& team() const { return *team_; }
  const Observer& observer() const { return observer_; }
  template <class Look>
  auto observe(Look look) {
    const Guard guard = enter();
    return look(observer_);
  }
  uint64_t token() const { return peers_.token(); }
  Flavor flavor() const { return peers_.policy().flavor; }
  uint32_t unit_of(int rank) const { return peers_.record(rank).unit; }
  std::byte* base() { return own_.exposure().memory.start.own_pointer(); }
  const Tolerance& tolerance() const { return tolerance_; }
  const Hints& hints() const { return hints_; }
  void set_hint(std::string_view key, std::string_view value) {
    enter(), hints_.set(key, value), epochs_.forbid_quick_locks();
  }
  // No rank stands for the first that has memory.
  SharedView shared_query(std::optional<int> rank);
  void attach(const void* base, int64_t size) {
    enter(), own_.attach(base, size, [&] { return tolerance_.allows(Slip::repeated_attach); });
  }
  void detach(const void* base) { enter(), own_.detach(base); }
  void start_counting() { enter(), observer_.turn_on(); }
  uint64_t count(size_t route, Counter counter) { return enter(), observer_.read(route, counter); }
  void reclaim_buffers() { health_.reclaim_buffers(*enter()); }

  template <class Op>
  Done perform(int rank, int64_t displacement, const Op& operation) {
    return access_.perform(*enter(), rank, displacement, operation);
  }

  void open_queue() { completion_.open_queue(); }

  void lock(int rank, std::optional<LockMode> mode) { locks_.await_lazy_lock(), passive_.lock(*enter(), rank, mode); }
  void unlock(int rank) { locks_.await_lazy_lock(rank), passive_.unlock(*enter(), rank); }
  void lock_all(bool checks) { locks_.await_lazy_lock(), passive_.lock_all(*enter(), checks); }
  void unlock_all() { locks_.await_lazy_lock(), passive_.unlock_all(*enter()); }
  void flush(int rank, Level level) { passive_.flush(*enter(), rank, level); }
  void flush_all(Level level) { passive_.flush_all(*enter(), level); }
  // A program that syncs is mostly waiting for a peer's store, which may lie in a frame.
  void sync() {
    if (lock_.uses_messages) engine_.poll();
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  void fence(bool no_precede, bool no_succeed) {
    Guard guard = enter();
    pscw_.require_no_exposure("a fence", Slip::overlapping_epochs);
    fence_.fence(guard, no_precede, no_succeed);
  }
  void post(std::span<const uint64_t> group) { enter(), pscw_.post(group); }
  void start(std::span<const uint64_t> group) { pscw_.start(*enter(), group); }
  void complete() { pscw_.complete(*enter()); }
  void wait() { pscw_.wait(*enter()); }
  bool test() { return pscw_.test(*enter()); }

 private:
  Window(const Ref<Team>& team, const WindowRequest& request, uint64_t token, const Hints& hints,
         std::unique_ptr<WindowMemory> memory, AddressRange range);
  void end_epochs(Guard& guard);
  // As a temporary, the guard lasts until the end of its statement.
  Guard enter() {
    epochs_.leave_fast_paths();
    return {engine_, lock_};
  }

  void receive(const FrameHeader& header, Frame body) override;
  std::byte* place_for(const FrameHeader& header, Bytes head, size_t payload) const noexcept override;
  void watch(Clock::time_point now) override {
    if (lock_.uses_messages) health_.watch(now);
  }
  void break_down(const Error& error) noexcept override { health_.break_down(error); }
  bool confirm(const LazyLock& lock) override { return locks_.confirm(lock); }

  Ref<Team> team_;
  Engine& engine_ = team_->engine();
  CallLock lock_;
  Hints hints_;
  Tolerance tolerance_;
  OwnMemory own_;
  Epochs& epochs_;
  Peers peers_;
  Observer observer_;
  Health health_{peers_, observer_, lock_};
  Completion completion_{peers_, epochs_, health_, observer_};
  Admission admission_{peers_, epochs_, health_, completion_, tolerance_, own_.memory().is_one_block()};
  Locator locator_{peers_, epochs_, admission_, own_, lock_.threaded};
  Access access_{peers_, epochs_, admission_, locator_, completion_, observer_, hints_};
  Locks locks_{peers_, health_, completion_, observer_, lock_.threaded};
  PassiveSync passive_{peers_, epochs_, admission_, completion_, locks_, observer_, hints_, lock_.threaded};
  Barrier barrier_{peers_, epochs_, health_, completion_, own_.exposure().fence};
  FenceSync fence_{peers_, epochs_, admission_, completion_, barrier_, own_.state()};
  PscwSync pscw_{peers_, epochs_, admission_, health_, completion_};
  std::vector<StoredFrame> early_frames_;  // From ranks that finished creating the window first.
  ledger::Entry entry_{ledger::Kind::heap, "window", this, sizeof(Window)};

 public:
  // The tools' state. Null unless they are on.
  std::shared_ptr<CheckedWindow> checked;
  std::shared_ptr<ProfiledWindow> profiled;
};

}  // namespace farside
