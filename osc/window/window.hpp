// A window. Its methods stand in window_*.cpp, by topic; they throw Error on bad input.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "osc/engine/guard.hpp"
#include "osc/message/direct.hpp"
#include "osc/setup/hints.hpp"
#include "osc/setup/record_table.hpp"
#include "osc/setup/team.hpp"
#include "osc/setup/window_memory.hpp"
#include "osc/window/fast_path.hpp"
#include "osc/window/peer.hpp"

namespace farside {

// RDMA on a dynamic window takes a round trip for the key, which pays from this size.
constexpr uint64_t kLongDynamicTransfer = 64 * kKiB;

struct WindowRequest {
  Flavor flavor;
  std::byte* base;  // For Flavor::create.
  uint64_t size;
  int64_t unit;
  bool threaded;
  const char* name;                   // The host keeps it up to date.
  void* fast_path;                    // Zeroed memory for it, or null if there was none to be had.
  std::function<Hints()> read_hints;  // May throw.
};

struct SharedView {
  std::byte* memory;
  uint64_t size;
  uint32_t unit;
};

class Window final : private Inbox, private Gate::Ranks {
 public:
  // window_life.cpp. Creating and closing are collective.
  static std::unique_ptr<Window> create(const Ref<Team>& team, const ompi::Communicator& comm,
                                        const WindowRequest& request);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();
  void close();
  // Lets go of all that belongs to a btl but its messages. Needs no other rank.
  void abandon();

  Team& team() const { return *team_; }
  std::byte* base() const { return exposure_->memory.start.own_pointer(); }
  const Hints& hints() const { return hints_; }
  void set_hint(std::string_view key, std::string_view value);
  // No rank stands for the first that has memory.
  SharedView shared_query(std::optional<int> rank);

  // window_watch.cpp. After an error: if a rank is lost, waits until nothing uses the caller's buffers.
  void reclaim_buffers();

  // window_report.cpp
  std::string title() const;
  void start_counting();
  uint64_t count(size_t route, Counter counter);

  // window_access.cpp. Returns whether the operation's request completes later.
  bool perform(int rank, int64_t displacement, const Operation& operation);
  // Adds to a batch, if the rank has had messages before and this would be one too.
  bool try_enqueue(int rank, int64_t displacement, const SmallOperation& operation);

  // window_dynamic.cpp
  void attach(const void* base, int64_t size);
  void detach(const void* base);

  // window_passive.cpp
  enum class Completion { local, remote };
  void lock(int rank, LockMode mode, bool no_check);
  void unlock(int rank);
  void lock_all(bool no_check);
  void unlock_all();
  void flush(int rank, Completion completion);
  void flush_all(Completion completion);
  void sync();

  // window_active.cpp. A group is a list of the host's process names.
  void fence(bool no_precede, bool no_succeed);
  void post(std::span<const uint64_t> group);
  void start(std::span<const uint64_t> group);
  void complete();
  void wait();
  bool test();

 private:
  enum class Access : uint8_t { none, fence, start, lock, lock_all };
  struct Vigil {
    const char* what;
    Peer* peer;
    std::optional<Clock::time_point> since{};
    bool has_spoken = false;
  };
  struct Loss {
    int rank;
    std::string reason;
  };
  static constexpr char kWaitsForLock[] = "the lock";

  // Waits for `what` of the peer, if one is known. Throws if the window loses a rank.
  template <class Done>
  void await(Guard& guard, const char* what, Peer* peer, Done done) {
    Vigil vigil{what, peer};
    if (!threaded_) guard.note_only_thread();
    guard.wait_until(done, [&](Clock::time_point now) { keep_vigil(vigil, now); });
  }
  static void count_operation(RouteCounts& counts, const Operation& operation) {
    ++counts[Counter::operations];
    counts[Counter::bytes] += operation.bytes;
  }
  RouteCounts& counts_for(const Peer& peer) { return counts_[peer.route.path.index()]; }

  bool is_active() const { return access_ == Access::fence || access_ == Access::start; }
  Guard enter() {
    if (!threaded_) adopt_lone_lock();
    return Guard(engine_, threaded_ || uses_messages_);
  }

  // window_life.cpp
  Window(Ref<Team> team, const WindowRequest& request, uint64_t token);
  Record describe(AddressRange memory, const WindowRequest& request);
  void start_listening();
  void leave_engine();

  // window_report.cpp
  void explain();
  std::string_view why_not_faster(int rank, const Route& route) const;

  // window_watch.cpp
  void keep_vigil(Vigil& vigil, Clock::time_point now);
  void watch(Clock::time_point now) override;
  void expect(Peer* peer, Clock::time_point now);
  void ping(Peer& peer);
  bool needs(int rank) const;
  void look_for_loss();
  void receive_note(Peer& peer, FrameKind kind, HealthNote note);
  void send_pong(Peer& peer);
  void break_down(const Error& error) noexcept override;
  bool give_up();
  bool lends_to(Peer& peer) const;
  void lose(int rank, const std::string& reason, bool is_gone = true);
  void require_whole() const;
  void require_alive(const Peer& peer, const Endpoint& endpoint);

  // window_peers.cpp
  Peer& peer(int rank);
  Peer& make_peer(int rank);
  Route route_to(int rank, std::vector<Ref<Segment>>& segments) const;
  Channel& channel(Peer& peer);
  StateRegion* state_of(int rank) override { return peer(rank).state; }
  Link& link_to(int rank) override { return channel(peer(rank)).link(); }
  void receive(const FrameHeader& header, Frame body) override;
  std::byte* place_for(const FrameHeader& header, Bytes head, size_t payload) const noexcept override;
  Outbox& outbox_with_room(Guard& guard, Peer& peer);
  void signal(Guard& guard, Peer& peer, Action action, uint32_t argument = 0);
  void await_mark(Guard& guard, Peer& peer, uint64_t mark);
  void await_sent(Guard& guard, Peer& peer);
  void note_unflushed(Peer& peer);
  void update_flush_is_trivial();
  void close_access(Peer& peer);
  // Throws the first error that a target has reported since the last call.
  void report_refusal();
  void collect_refusal(Peer& peer);

  // window_access.cpp
  Peer& open_access(Guard& guard, int rank);
  void admit(Guard& guard, Peer& peer);
  void mark_admitted(Peer& peer);
  void await_entry(Guard& guard, Peer& peer);
  Outbox& begin_messages(Guard& guard, Peer& peer);
  bool is_slow_to_answer(const Peer& peer) const;
  bool try_remote_memory(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation);
  bool share_copy(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation);
  bool reach_unmapped(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation, Outbox::Probe probe);

  // window_dynamic.cpp
  bool perform_dynamic(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation);
  bool find_region(Peer& peer, AddressRange wanted);
  void show_region(Peer& peer);
  void require_dynamic() const;

  // window_device.cpp
  bool add_user_memory(AddressRange memory);
  bool perform_on_own_device(Guard& guard, Peer& self, RemoteAddress base, const Operation& operation);

  // window_rdma.cpp
  std::vector<std::byte> register_memory(Record& record);
  void exchange_keys(const ompi::Communicator& comm, std::span<const Record> records, Bytes own);
  RdmaAccess& rdma(Peer& peer);
  bool try_rdma(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation);
  std::unique_ptr<RemoteRegion> open_attached(Guard& guard, Peer& peer, AddressRange range);
  bool admit_by_rdma(Guard& guard, Peer& peer);
  void await_rdma(Guard& guard, Peer& peer, Completion completion);
  class NicLock;
  Hold lock_by_nic(Guard& guard, Peer& peer, LockMode mode);
  void unlock_by_nic(Guard& guard, Peer& peer);

  // window_passive.cpp
  void require_free_to_lock(Access kind) const;
  void leave_gate(Guard& guard);
  void adopt_lone_lock();
  void confirm_lazy_lock();
  bool confirm(const LazyLock& lock) override;
  void acquire(Guard& guard, Peer& peer, std::optional<LockMode> mode);
  Hold acquire_slowly(Guard& guard, Peer& peer, LockMode mode);
  void begin_release(Guard& guard, Peer& peer);
  void end_release(Guard& guard, Peer& peer);
  uint64_t begin_flush(Guard& guard, Peer& peer, Completion completion);
  void end_flush(Guard& guard, Peer& peer, uint64_t mark, Completion completion);

  // window_active.cpp
  void require_no_access_epoch(const char* call) const;
  uint64_t radix() const;
  // Round the ring of ranks, upwards from this one.
  uint64_t distance_to(int rank) const;
  Peer& peer_at(uint64_t distance);
  void await_pointers(Guard& guard);
  void barrier(Guard& guard);
  void announce(Guard& guard, Peer& partner, uint64_t step, Arrival arrival);
  void finish_active_access(Guard& guard);
  void translate(std::span<const uint64_t> group, std::vector<Peer*>& peers);
  bool exposure_has_ended();

  uint32_t size_;
  FastPath* fast_ = nullptr;
  bool threaded_;
  bool uses_messages_ = false;
  Ref<Team> team_;
  Engine& engine_;
  RoutePolicy policy_;
  Hints hints_;
  size_t granularity_;
  uint64_t token_;  // Messages to the window must carry it.

  WindowMemory memory_;
  SharedPtr<StateRegion> state_;
  std::optional<Exposure> exposure_;
  std::array<Ref<Registration>, 2> registrations_;
  std::optional<Gate> gate_;
  RecordTable records_;
  Gathered keys_;
  bool nic_locks_ = false;
  std::vector<StoredFrame> early_frames_;  // From ranks that finished creating the window first.
  std::vector<Ref<Peer>> peers_;           // Found by rank through their shortcuts.
  std::vector<Peer*> with_channel_;
  std::vector<int> loaded_directly_;  // Ranks whose memory the program may use without MPI, in order.

  Access access_ = Access::none;
  bool is_in_gate_ = false;
  int exclusive_locks_ = 0;
  uint64_t fences_ = 0;
  uint32_t barriers_ = 0;
  bool all_have_entered_ = true;  // Nothing from before the last fence is under way anywhere.
  PeerSet<&Peer::place_in_touched> touched_;
  PeerSet<&Peer::place_in_unflushed> unflushed_;
  std::vector<Peer*> start_group_;
  bool exposed_ = false;
  bool is_closing_ = false;        // Ranks that have left the last barrier may be gone.
  std::vector<Peer*> post_group_;  // Those that have not completed yet.
  std::optional<Error> refusal_;

  const char* name_;
  bool counts_everything_ = trace::enabled(trace::Topic::summary);
  WindowCounts counts_{};
  Clock::time_point last_watch_;
  Clock::time_point last_long_wait_;
  std::optional<Loss> loss_;
  ledger::Entry entry_{ledger::Kind::heap, "window", this, sizeof(Window)};
};

}  // namespace farside
