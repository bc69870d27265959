// What all windows of a process share: the btls, the agenda, the progress thread, and the one lock over them.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "common/ref.hpp"
#include "osc/engine/counters.hpp"
#include "osc/engine/progress_thread.hpp"
#include "osc/engine/transports.hpp"
#include "osc/message/link.hpp"

namespace farside {

struct LazyLock;

constexpr int32_t kWatchesPerSecond = 4;
constexpr auto kWatchInterval = std::chrono::milliseconds(1000) / kWatchesPerSecond;

// A window, as the engine delivers to it.
class Inbox {
 public:
  virtual void receive(const FrameHeader& header, Frame body) = 0;
  // As Receiver::place_for().
  virtual std::byte* place_for(const FrameHeader& header, Bytes head, size_t payload) const noexcept = 0;
  // Called now and then by an application thread.
  virtual void watch(Clock::time_point now) = 0;
  // Serving a peer has thrown.
  virtual void break_down(const Error& error) noexcept = 0;
  // Whether the lock is held by now, or no longer wanted.
  virtual bool confirm(const LazyLock& lock) = 0;

 protected:
  ~Inbox() = default;
};

// A lock that was asked for by message, and may not be held yet. It names its window by token, since another thread may
// free that.
struct LazyLock {
  uint64_t token = 0;
  int rank = -1;  // Negative if there is none.
  uint64_t serial = 0;

  bool operator==(const LazyLock&) const = default;
};

class Engine final : public Counted, private Receiver, private BackgroundWork {
 public:
  explicit Engine(const Settings& settings);
  ~Engine() override;

  const Settings& settings() const { return settings_; }

  // For application threads. Everything below the next comment needs the lock.
  void lock();
  void unlock();
  // Does whatever can be done now, unless another thread is at it. Returns the number of events.
  int poll();
  // The same from Open MPI's progress loop. It lets a batch grow while the application is issuing operations.
  int poll_for_ompi();
  // Tells Open MPI of the requests that have finished.
  void complete_requests() {
    lock();
    unlock_and_complete();
  }
  void stop_thread() { thread_.reset(); }
  // Stops the progress thread and drops the btls with their messages. No call may follow but those that close windows.
  void shut_down();
  // The caller's last: each thread has its own if several call MPI at once.
  LazyLock& lazy_lock(bool threaded);

  // With the lock held.
  Agenda& agenda() { return agenda_; }
  Transports& transports() { return *transports_; }
  ShmBtl& shm() { return transports_->shm(); }
  // Has the progress thread push out what a btl may hold back.
  void note_rdma() { posted_rdma_ = true; }
  void add_inbox(uint64_t token, Inbox& inbox) { inboxes_.emplace(token, &inbox); }
  void remove_inbox(uint64_t token) { inboxes_.erase(token); }
  void deliver(const FrameHeader& header, Frame body) noexcept;
  // Counts the windows that use messages. Without any, a poll costs nothing.
  void add_listener() noexcept;
  void remove_listener() { listeners_.fetch_sub(1); }
  // As poll(), except that it leaves finished requests to the next one.
  int poll_under_lock() { return poll_under_lock(false); }
  int resume_parked();
  // Throws what went wrong in a btl while polling, which has no caller to tell.
  void check() const;
  bool confirm(const LazyLock& lock);
  Summary summary;

 private:
  int poll_under_lock(bool holds_batches);
  int unlock_and_complete();
  int poll_btls(std::optional<Clock::time_point> now) noexcept;
  void receive(Frame frame) noexcept override;
  std::byte* place_for(Bytes head, size_t payload) noexcept override;
  Inbox* inbox_for(uint64_t token) const;
  int serve(std::optional<Clock::time_point> now) noexcept override;
  Btl::Rest prepare_to_sleep() override;
  int network_descriptor() const override { return transports_->network_descriptor(); }
  // For a step that has no caller to tell. Its failure is that of one window.
  template <class Step>
  void on_behalf_of(uint64_t token, Step step) noexcept {
    const std::optional<Error> error = attempt(step);
    if (Inbox* inbox = error ? inbox_for(token) : nullptr) inbox->break_down(*error);
  }
  void watch_windows(Clock::time_point now) noexcept;
  bool try_lock();
  bool needs_watching();

  Settings settings_;
  Agenda agenda_;
  LazyLock lazy_lock_;
  std::unordered_map<uint64_t, Inbox*> inboxes_;
  std::atomic<int> listeners_{0};
  unsigned polls_ = 0;
  unsigned deferring_polls_ = 0;
  Clock::time_point last_watch_;
  std::optional<Error> failure_;
  std::unique_ptr<Transports> transports_;
  bool posted_rdma_ = false;
  bool has_warned_of_thread_ = false;
  std::unique_ptr<ProgressThread> thread_;
};

}  // namespace farside
